// Writes the gains that equalization chose into the float graph.
#pragma once

#include <map>

#include "passes/projections.h"
#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/detours.h"

namespace qport::quantizer {

using Gains = std::vector<float>;

struct GainChoice {
  Gains gains;                         // by channel
  std::vector<passes::Operand> skips;  // the operands of sums that get a layer
  // By result. Where its gains are all 1, an activation stays as it is.
  std::map<TensorId, GatedActivation> gates;
  std::map<TensorId, Detour> detours;
  std::map<size_t, Gains> multiplies;  // by layer: further gains for its source, which a Mul gives it
};

bool is_unity(const Gains& gains);

// Nothing if no node changes.
std::optional<Graph> apply_gains(const Calibration& calibration, const GainChoice& choice);

}  // namespace qport::quantizer
