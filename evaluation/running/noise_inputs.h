// Inputs for a model when there are no samples.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace qport {

enum class NoiseSign : uint8_t { Either, Positive };  // a root or a logarithm may need the second

// The same on every call, in the ports' own types. It covers the range of the model's pictures or of a port's
// codes, or else -1..1. Other integer inputs get 0 and 1, which any axis can take.
std::vector<Array> noise_inputs(const Graph& graph, NoiseSign sign = NoiseSign::Either);

}  // namespace qport
