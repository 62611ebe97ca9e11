// The user's own gates: --min-sqnr and --max-drop.
#pragma once

#include "evaluation/tasks/tasks.h"
#include "evaluation/verdict/measurement.h"

namespace qport {

struct Limits {
  std::optional<double> min_sqnr;  // dB, of the worst output or part of one
  std::optional<double> max_drop;  // points of the task's score, or without labels, of its agreement

  bool any() const { return min_sqnr || max_drop; }
};

// Refuses --max-drop for a model that has no task.
void require_measurable(const ChosenTask& task, const Limits& limits);

// What --max-drop applies to, in points. Nothing for a model without a task, or without answers.
std::optional<Estimate> loss_of(const TaskFigures& task);

// Each of these reads "--max-drop 1: it loses 2.50 points of top-1".
// The limits that the measured figures exceed.
std::vector<std::string> exceeded_limits(const Measurement& measurement, const Limits& limits);
// Those, and the ones that these samples and labels cannot show to hold.
std::vector<std::string> missed_limits(const Measurement& measurement, const Limits& limits);

}  // namespace qport
