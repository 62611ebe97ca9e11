// A sum of codes with one step is exact. So where its operands and its result would have nearly the same
// step, the coarsest of them serves all better than a rounding more.
#pragma once

#include <span>

#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

// Coarsens the steps where that lowers the predicted noise. Each tensor must lie in one group, which
// `group_of` gives by channel.
void make_sums_exact(const Calibration& calibration, const Plan& plan, std::span<const size_t> group_of,
                     std::span<float> steps);

}  // namespace qport::quantizer
