// A rewritten graph as an NNAPI model.
#pragma once

#include "exporters/nnapi/model.h"
#include "ir/graph.h"

namespace qport::nnapi {

// Refuses, all at once, the nodes that the API level cannot express.
Model from_graph(const Graph& graph, int api_level);

}  // namespace qport::nnapi
