// GELU has no gate that integers could compute, and a sequence's SiLU no depthwise layer to feed one. Gains
// pass such an activation by a detour through float: gain_out * activation(x / gain_in).
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/builder.h"
#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

struct Detour {
  TensorId x = 0;
  std::vector<size_t> nodes;  // in order; the last gives the activation's result
};

// The one that could go around the activation whose result the node gives.
std::optional<Detour> find_detour(const Calibration& calibration, const Plan& plan, const Settings& settings,
                                  size_t node);

TensorId add_detour(Builder& build, const Calibration& calibration, const Detour& detour,
                    std::span<const float> incoming, std::span<const float> outgoing);

}  // namespace qport::quantizer
