// A HiAI model as a graph that computes what the DDK's CPU backend does, and what its NPU is taken to do in
// integers.
#pragma once

#include "exporters/hiai/model.h"
#include "ir/graph.h"

namespace qport::hiai {

// The ops may be in any order. Refuses, by op, what qport does not implement or the DDK leaves unclear.
Graph to_graph(const Model& model);

}  // namespace qport::hiai
