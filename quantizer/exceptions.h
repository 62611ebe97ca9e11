// Nodes that need more bits than their operator usually does.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

// Whether codes would spoil a node that is not a layer: it holds an infinite constant, as a mask may, it
// pools across a layer's channels, which would put them all under one scale, or it takes their gains out
// before a function, as at the start of a detour.
bool needs_float(const Graph& graph, const Uses& uses, const Node& node);

// By node: the layers whose filters keep 8 bits when the rest have 4. Each of a small filter's weights counts
// for more, and they add little to the file.
std::vector<bool> find_small_filters(const Graph& graph);

}  // namespace qport::quantizer
