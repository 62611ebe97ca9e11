// Rewrites that leave a graph's results unchanged.
#pragma once

#include "ir/graph.h"

namespace qport {

// Runs every pass until none applies, verifying the graph after each.
void simplify(Graph& graph);

}  // namespace qport
