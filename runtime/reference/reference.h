// The definition of every operator, written to be read. Tuned integer kernels equal it byte for byte.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace qport::reference {

// One operator on operands that the verifier would accept, in any layouts.
Array evaluate(const Operator& op, std::span<const Array> inputs, const TensorType& result,
               Rounding rounding = Rounding::NearestEven);

// A whole graph.
std::vector<Array> run(const Graph& graph, std::span<const Array> inputs);

float evaluate(const Function& function, float x);

}  // namespace qport::reference
