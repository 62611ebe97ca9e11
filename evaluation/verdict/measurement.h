// What is known of one model against its reference, and the one rule by which that is graded. docs/report.md
// gives the thresholds.
#pragma once

#include <string>
#include <vector>

#include "evaluation/measures/output_parts.h"
#include "evaluation/tasks/task.h"

namespace qport {

inline constexpr GradeBounds kSqnrBounds = {.good_from = 20, .poor_below = 10};

struct OutputResult {
  std::string name;
  Shape shape;
  bool read_by_task = false;
  OutputDeviation deviation;  // summed over the samples
  Estimate sqnr;              // sample by sample
  std::vector<Estimate> sqnr_of_parts;
  std::optional<Proportion> equal;  // for integers

  Estimate worst_sqnr() const;
};

struct ChangedRow {
  int64_t row = 0;
  double sqnr_db = 0;  // of its worst output
};

struct Measurement {
  int64_t samples = 0;
  std::vector<OutputResult> outputs;
  TaskFigures task;
  std::vector<ChangedRow> changed;  // the few that changed most

  double worst_sqnr_db() const;
  // The worst of the task's and of each other output's.
  Judgement judgement() const;
  // The figures behind it, as part of a sentence.
  std::string evidence() const;
};

}  // namespace qport
