// A gate with a layer of its own lets gains through an activation, and adds a pass over the feature map.
#pragma once

#include "quantizer/calibration/calibration.h"
#include "quantizer/reshaping/gain_search.h"

namespace qport::quantizer {

struct GateCandidate {
  std::vector<size_t> gains;  // those that have to be 1 without it
  int64_t elements;           // of its feature map
};

// Holds at 1 the limits of the gains behind those gates that are not worth their time.
void shut_idle_gates(const Graph& graph, std::span<const GateCandidate> gates,
                     std::span<const SharedScale> scales, std::vector<float>& limits);

}  // namespace qport::quantizer
