// The table of tasks, and how a model's is chosen.
#pragma once

#include <memory>

#include "evaluation/samples/sample_set.h"
#include "evaluation/tasks/task.h"

namespace qport {

inline constexpr std::string_view kClassesTask = "classes";
// For a model of no known task. Its outputs are judged by their SQNR.
inline constexpr std::string_view kPlainValues = "values";

struct TaskOptions {
  std::optional<std::string> kind;  // in place of recognising it
  std::optional<Path> labels;
  std::optional<Path> alphabet;
};

// What a task is recognised by.
struct TaskClues {
  const Graph& model;
  const SampleSet& samples;
  const TaskOptions& options;
  std::span<const SampleAnswers> examples;  // a few of the reference's
  // The user or the model's metadata names this task, so the outputs need only have a shape that allows it.
  bool declared = false;

  const Array& output(size_t index) const { return examples.front().expected[index]; }
  size_t outputs() const { return model.outputs.size(); }
  bool holds_integers(size_t output) const;
  // One row of values that describes the whole sample, and not a value for each of a detector's anchors.
  bool is_one_row(size_t output) const;
  bool all_within(size_t output, float low, float high) const;
  // Whether its name holds one of these, in any case.
  bool is_named(size_t output, std::initializer_list<std::string_view> words) const;
};

// The height and width of an input that holds a picture.
std::optional<Extent> picture_extent(const Array& input);

// Each returns null for a model that is not of its task.
std::unique_ptr<Task> recognize_boxes(const TaskClues& clues);
std::unique_ptr<Task> recognize_text(const TaskClues& clues);
std::unique_ptr<Task> recognize_image(const TaskClues& clues);
std::unique_ptr<Task> recognize_mask(const TaskClues& clues);
std::unique_ptr<Task> recognize_embedding(const TaskClues& clues);
std::unique_ptr<Task> recognize_classes(const TaskClues& clues);

// The words that --task takes.
std::vector<std::string> task_kinds();

struct ChosenTask {
  std::string_view kind = kPlainValues;
  std::string_view chosen_by;        // "--task", "metadata" or "outputs"
  std::shared_ptr<const Task> task;  // null for plain values

  std::string description() const;
};

// Refuses a --task that the outputs do not allow, and labels or an alphabet that the task has no use for.
ChosenTask choose_task(const Graph& model, const SampleSet& samples, const TaskOptions& options,
                       std::span<const SampleAnswers> examples);

}  // namespace qport
