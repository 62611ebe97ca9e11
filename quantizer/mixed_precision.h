// Finds what to widen when 8 bits throughout miss an accuracy limit.
#pragma once

#include <functional>
#include <vector>

#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

// Adds the products whose scores a softmax could not use as codes. No accuracy limit needs to ask for that.
Widening with_coarse_scores_in_float(const Calibration& calibration, const Settings& settings,
                                     Widening widening);

// Every widening that the target allows, the most useful first: tensors to 16 bits, and layers to float.
// Each is ranked by the error that its rounding causes alone in the float network.
std::vector<Widening> rank_widenings(const Calibration& calibration, const Settings& settings,
                                     const UsedSamples& samples);

// The first few of them together.
Widening first_widenings(const std::vector<Widening>& ranked, size_t count);

// About the fewest of up to `most` widenings that are enough, found by growing and then bisecting. Nothing if
// all are too few.
std::optional<size_t> fewest_widenings(size_t most, const std::function<bool(size_t count)>& are_enough);

}  // namespace qport::quantizer
