// The rules that every graph obeys. They are checked after each pass and on every loaded file.
#pragma once

#include "ir/graph.h"

namespace qport {

inline constexpr double kBiasScaleTolerance = 1e-6;  // relative

// Refuses, by node, a graph with a wrong order, shape or type, a bias whose scale is not
// src_scale * filter_scale, or an accumulator that some input could overflow.
void verify(const Graph& graph);

}  // namespace qport
