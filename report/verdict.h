// Grades each model, and holds it to the user's limits. docs/report.md gives the thresholds.
#pragma once

#include <string_view>

#include "report/comparison.h"

namespace qport {

inline constexpr double kGoodSqnrDb = 20;
inline constexpr double kPoorSqnrDb = 10;

std::string_view grade_name(Grade grade);

// Fills in the model's grade, verdict and missed limits.
void judge(ModelResult& model, const CompareOptions& options);

// Fills in the overall grade and verdict, from those of the models and from the findings.
void conclude(Comparison& comparison);

}  // namespace qport
