// The shape and element type of each operator's result.
#pragma once

#include <span>

#include "ir/graph.h"

namespace qport {

// Refuses operands and attributes that do not fit each other.
Shape infer_shape(const Operator& op, std::span<const TensorType> inputs);

// The result's type when nobody chooses one: plain, and F32 wherever real values are computed. An operator
// that only moves data keeps a per-tensor encoding that all its operands share.
TensorType infer_type(const Operator& op, std::span<const TensorType> inputs);

// Gives the inputs new shapes and infers all others again. Refuses, by node, a graph tied to its old size.
void reshape_inputs(Graph& graph, std::span<const Shape> shapes);

}  // namespace qport
