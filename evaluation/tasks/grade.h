// Good, fair or poor, and whether the samples were enough to tell.
#pragma once

#include <string_view>

#include "evaluation/measures/estimate.h"

namespace qport {

enum class Grade : uint8_t { Good, Fair, Poor };

std::string_view grade_name(Grade grade);

struct Judgement {
  Grade grade = Grade::Good;
  bool settled = false;  // it is poor, or its interval rules that out
};

// For a figure of which more is better. Between the two it is fair.
struct GradeBounds {
  double good_from = 0;
  double poor_below = 0;
};

// A figure is poor only if its whole interval is.
Judgement judge_figure(const Estimate& figure, GradeBounds bounds);

// A loss of score counts against a model only where its interval leaves out zero.
Judgement judge_drop(const Estimate& drop, double fair_above, double poor_above);

Judgement worse_of(Judgement first, Judgement second);

}  // namespace qport
