// An NNAPI model as a graph that computes what Android's CPU implementation does.
#pragma once

#include "exporters/nnapi/model.h"
#include "ir/graph.h"

namespace qport::nnapi {

// The model has passed check_operation() and finish(). Its inputs have known shapes, and whatever an
// operation takes as a setting is a constant. Refuses, by operation, what Android refuses at execution.
Graph to_graph(const Model& model);

}  // namespace qport::nnapi
