// What a model is for, and so how its answers are compared. To add a task, copy a file of this folder and
// give it a row in tasks.cpp.
#pragma once

#include <any>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "evaluation/labels/label_fit.h"
#include "evaluation/tasks/grade.h"
#include "ir/array.h"
#include "vision/boxes.h"

namespace qport {

// One sample: a picture, or one step along a .npy file's first axis. All arrays are plain F32.
struct SampleAnswers {
  int64_t row = 0;  // among all samples
  Array input;      // the model's first
  std::vector<Array> expected;
  std::vector<Array> actual;
};

struct SampleOutcome {
  double harm = 0;  // ranks the samples that changed most
  std::any record;  // what the task needs of this sample for its figures
};

// The first score is the one that --max-drop applies to.
struct LabelScore {
  std::string_view key;    // in JSON
  std::string_view title;  // of a table's row
  std::string_view name;   // within a sentence
  Estimate reference;
  Estimate model;
};

// A further measure of agreement.
struct TaskDetail {
  std::string_view key;
  std::string_view title;
  Estimate figure;
  std::string_view unit = "%";
};

struct MapFigures {
  double same_pixels = 0;
  double mean_iou = 0;
};

// Shares are in percent.
struct TaskFigures {
  std::string_view agreement_title;
  std::optional<Estimate> agreement;  // with the reference; nothing if that gave no answers
  std::vector<TaskDetail> details;
  std::map<size_t, MapFigures> maps;  // by output

  // These need labels.
  std::vector<LabelScore> scores;
  std::optional<Estimate> drop;
  std::optional<LabelFault> label_fault;

  // Nothing where the answers cannot tell a good model from a ruined one, as when they are all the same.
  std::optional<Judgement> judgement;
  std::string evidence;  // "97.0% of answers agree"
};

enum class Change : uint8_t { Nothing, Kept, Lost, New, OtherClass };

// What a page shows of one sample. Places are in the pixels of the model's input.
struct Illustration {
  struct MarkedBox {
    Box box;
    Change change = Change::Kept;
    std::string caption;
  };

  std::string label;  // these three are classes or lines of text
  std::string expected;
  std::string actual;
  std::string summary;  // "4 kept, 1 lost"
  std::vector<MarkedBox> boxes;
  Extent map_size;  // the map covers the whole input
  std::vector<Change> map;
};

// Immutable, so its calls may come from several threads.
class Task {
 public:
  virtual ~Task() = default;

  virtual std::string description() const = 0;  // "YOLOv8 boxes of 80 classes"
  // The outputs that it does not read are judged by their SQNR.
  virtual bool reads(size_t output) const = 0;

  virtual SampleOutcome compare(const SampleAnswers& sample) const = 0;
  virtual TaskFigures summarize(std::span<const SampleOutcome> outcomes) const = 0;
  virtual Illustration illustrate(const SampleAnswers& sample) const = 0;
};

}  // namespace qport
