// The finest step is not the best one for a channel that a dense layer reads. The step is folded into the
// filter, whose rows have one scale each, so a finer step leaves that channel's weights fewer bits.
#pragma once

#include <vector>

#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

// Takes the finest step that each channel of the tensor can have, and returns the steps, none finer and none
// coarser than the coarsest, for which the predicted noise of activations and weights together is least.
std::vector<float> balance_steps(const Calibration& calibration, const Plan& plan, TensorId tensor,
                                 std::vector<float> finest);

}  // namespace qport::quantizer
