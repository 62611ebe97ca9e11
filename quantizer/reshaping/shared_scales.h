// What each scale of a per-tensor plan has to cover, and what its rounding costs.
#pragma once

#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"
#include "quantizer/reshaping/gain_search.h"

namespace qport::quantizer {

// Each channel's gain is numbered as the channel is.
std::vector<SharedScale> shared_scales(const Calibration& calibration, const Plan& plan,
                                       const TargetRules& rules);

// Those of one tensor, which must not be zero throughout.
std::vector<SharedScale::Channel> scale_channels(const Calibration& calibration, const Plan& plan,
                                                 TensorId tensor);

}  // namespace qport::quantizer
