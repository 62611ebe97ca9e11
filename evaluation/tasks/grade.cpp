#include "evaluation/tasks/grade.h"

#include <algorithm>
#include <array>

namespace qport {

std::string_view grade_name(Grade grade) {
  constexpr std::array<std::string_view, 3> kNames = {"good", "fair", "poor"};
  return kNames.at(static_cast<size_t>(grade));
}

Judgement judge_figure(const Estimate& figure, GradeBounds bounds) {
  if (figure.high < bounds.poor_below) return {Grade::Poor, true};
  return {figure.value >= bounds.good_from ? Grade::Good : Grade::Fair, figure.low >= bounds.poor_below};
}

Judgement judge_drop(const Estimate& drop, double fair_above, double poor_above) {
  if (drop.low <= 0 || drop.value <= fair_above) return {Grade::Good, true};
  return {drop.value > poor_above ? Grade::Poor : Grade::Fair, true};
}

Judgement worse_of(Judgement first, Judgement second) {
  const Grade grade = std::max(first.grade, second.grade);
  return {grade, grade == Grade::Poor || (first.settled && second.settled)};
}

}  // namespace qport
