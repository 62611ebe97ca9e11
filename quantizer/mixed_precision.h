// Finds what to widen when 8 bits throughout miss an accuracy limit.
#pragma once

#include <functional>
#include <vector>

#include "quantizer/calibration/calibration.h"
#include "quantizer/measurement.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

// Every widening that the target allows, the most useful first: tensors to 16 bits, and layers to float.
// Each is ranked by the error that its rounding causes alone in the float network.
std::vector<Widening> rank_widenings(const Calibration& calibration, const Settings& settings,
                                     const Measurer& measurer);

// Calls holds() with the first few widenings together, doubling and then bisecting to find about the fewest
// that are enough. The last call that returned true had the fewest.
void search_widenings(const std::vector<Widening>& ranked, const std::function<bool(const Widening&)>& holds);

}  // namespace qport::quantizer
