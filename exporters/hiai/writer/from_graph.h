// A rewritten graph as a HiAI model.
#pragma once

#include "exporters/hiai/model.h"
#include "ir/graph.h"

namespace qport::hiai {

// Refuses, all at once, the nodes that HiAI cannot express. The ops are in order, with one output each.
Model from_graph(const Graph& graph);

}  // namespace qport::hiai
