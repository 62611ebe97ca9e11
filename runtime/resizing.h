// Gives a graph another input size, at which it computes what its source model does, or refuses.
#pragma once

#include <span>

#include "ir/graph.h"

namespace qport {

// One shape for each input. A refusal names the node that cannot follow, and leaves the graph unusable.
void resize_inputs(Graph& graph, std::span<const Shape> shapes);

}  // namespace qport
