// Finds attention, softmax(queries x keys) x values, however its heads are arranged and its scores are scaled
// and masked.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace qport::passes {

// The members are indices into Graph::nodes.
struct Attention {
  size_t scores;                       // the MatMul of queries and keys
  std::vector<size_t> before_softmax;  // scaling, biases, masks and reshapes, last first
  size_t softmax;
  std::vector<size_t> after_softmax;  // transposes, and guards for masked rows, last first
  size_t mix;                         // the MatMul of the shares and the values
  size_t values_operand;              // which of its operands the values are
};

std::vector<Attention> find_attentions(const Graph& graph, const Uses& uses);

}  // namespace qport::passes
