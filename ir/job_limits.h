// The work and memory that a graph asks for, held against support/limits.h before any of it is spent.
#pragma once

#include "ir/graph.h"

namespace qport {

// Multiply-accumulates, and values read and written. A double, since a small file can ask for any amount.
double work_of(const Graph& graph, const Node& node);

// Refuses a graph of which one run would pass kMaxRunWork or kMaxRunBytes.
void require_runnable(const Graph& graph);

}  // namespace qport
