#include "evaluation/tasks/tasks.h"

#include <algorithm>
#include <array>

#include "evaluation/samples/preprocess.h"
#include "support/messages.h"

namespace qport {
namespace {

struct TaskRow {
  std::string_view kind;
  std::unique_ptr<Task> (*recognize)(const TaskClues&);
  std::string_view needs;  // of the model
  bool takes_labels = false;
  bool takes_alphabet = false;
};

// The most telling forms come first.
constexpr auto kTasks = std::to_array<TaskRow>({
    {"boxes", recognize_boxes,
     "a picture as its input, and outputs of the YOLOv5, YOLOv8 or YOLOX form or decoded boxes", true},
    {"text", recognize_text, "an output of [steps, symbols]", true, true},
    {"image", recognize_image, "an output of four axes with one or three channels"},
    {"mask", recognize_mask, "an output that covers the input picture"},
    {"embedding", recognize_embedding, "an output of real values"},
    {kClassesTask, recognize_classes, "an output that is one row of scores", true},
});

std::optional<std::string_view> kind_declared_by(const Metadata& metadata) {
  if (!metadata.task) return metadata.alphabet.empty() ? std::nullopt : std::optional("text");
  switch (*metadata.task) {
    case DeclaredTask::Classes: return kClassesTask;
    case DeclaredTask::Boxes:
    case DeclaredTask::BoxesWithMasks:
    case DeclaredTask::BoxesWithKeypoints: return "boxes";
    case DeclaredTask::Mask: return "mask";
    case DeclaredTask::Text: return "text";
    case DeclaredTask::OrientedBoxes: break;  // the overlap of upright boxes would say little about them
  }
  return kPlainValues;
}

const TaskRow* find_task_row(std::string_view kind) {
  const auto* found = std::ranges::find(kTasks, kind, &TaskRow::kind);
  return found == kTasks.end() ? nullptr : found;
}

std::string output_shapes(const Graph& model) {
  std::vector<std::string> shapes;
  for (const Port& port : model.outputs) shapes.push_back(to_string(model.shape(port.tensor)));
  return join(shapes);
}

ChosenTask find_task(TaskClues clues) {
  const std::optional<std::string>& asked = clues.options.kind;
  if (const std::optional<std::string_view> kind = asked ? *asked : kind_declared_by(clues.model.metadata)) {
    const std::string_view chosen_by = asked ? "--task" : "metadata";
    const TaskRow* row = find_task_row(*kind);
    if (row == nullptr) return {.chosen_by = chosen_by};
    clues.declared = true;
    if (std::unique_ptr<Task> task = row->recognize(clues)) return {row->kind, chosen_by, std::move(task)};
    require(!asked,
            "--task {} needs {}, but the model's outputs are {}; choose another task, or cut the model with "
            "--outputs",
            row->kind, row->needs, output_shapes(clues.model));
    clues.declared = false;  // the model may have been cut short of the outputs that its metadata describes
  }
  for (const TaskRow& row : kTasks) {
    if (std::unique_ptr<Task> task = row.recognize(clues)) return {row.kind, "outputs", std::move(task)};
  }
  return {.chosen_by = "outputs"};
}

}  // namespace

bool TaskClues::holds_integers(size_t output) const {
  const TensorType& type = model.type(model.outputs[output].tensor);
  return type.dtype != DataType::F32 && !type.quantized();
}

bool TaskClues::is_one_row(size_t index) const {
  constexpr size_t kFewerThanDetectorsHeads = 5;
  const Shape& shape = output(index).shape();
  if (element_count(shape) < 2 || std::ranges::count(shape, element_count(shape)) == 0) return false;
  const bool column_of_anchors = shape.size() == 3 && shape.back() == 1;
  return declared || options.labels || (!column_of_anchors && outputs() <= kFewerThanDetectorsHeads);
}

bool TaskClues::all_within(size_t output, float low, float high) const {
  return std::ranges::all_of(examples, [&](const SampleAnswers& example) {
    return std::ranges::all_of(example.expected[output].values<float>(),
                               [&](float value) { return value >= low && value <= high; });
  });
}

bool TaskClues::is_named(size_t output, std::initializer_list<std::string_view> words) const {
  const std::string name = lower_case(model.outputs[output].name);
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

std::optional<Extent> picture_extent(const Array& input) {
  const std::optional<ImageLayout> layout = image_layout(input.shape());
  if (!layout) return std::nullopt;
  const size_t rows = layout == ImageLayout::ChannelsFirst ? 2 : 1;
  return Extent{input.shape()[rows], input.shape()[rows + 1]};
}

std::vector<std::string> task_kinds() {
  std::vector<std::string> kinds;
  for (const TaskRow& row : kTasks) kinds.emplace_back(row.kind);
  std::ranges::sort(kinds);
  kinds.emplace_back(kPlainValues);
  return kinds;
}

std::string ChosenTask::description() const {
  return task ? task->description() : "plain values, judged by their SQNR";
}

ChosenTask choose_task(const Graph& model, const SampleSet& samples, const TaskOptions& options,
                       std::span<const SampleAnswers> examples) {
  ChosenTask chosen = find_task({model, samples, options, examples});
  const TaskRow* row = find_task_row(chosen.kind);
  require(!options.labels || (row != nullptr && row->takes_labels),
          "--labels is for classes, boxes and text, but the outputs {} are taken for {}; leave it out, or "
          "name the task with --task",
          output_shapes(model), chosen.description());
  require(!options.alphabet || (row != nullptr && row->takes_alphabet),
          "--alphabet is for text, but the outputs {} are taken for {}; leave it out, or give --task text",
          output_shapes(model), chosen.description());
  return chosen;
}

}  // namespace qport
