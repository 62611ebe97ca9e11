// Which operators a channel's gain or offset passes through.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

// Whether function(gain * x) = gain * function(x) for a positive gain, at least while no finite limit is
// reached.
inline bool passes_gains(const Function& function) {
  return (function.is_clamp() && function.low <= 0 && function.high >= 0) ||
         function.kind == FunctionKind::Leaky;
}

// The operands whose gain the node's result takes on; none if it cannot take any.
std::vector<size_t> operands_sharing_gain(const Graph& graph, const Node& node);

// Whether a gain that passes the node may be negative.
bool passes_signs(const Node& node);

// Whether the result is shifted as its operands are, or by the sum or difference of their offsets.
bool passes_offsets(const Graph& graph, const Node& node);

// Whether the operand is a constant that can simply be given the gains: a part of a concatenation, or a term
// that need not grow by more than a value for each channel.
bool takes_gains_itself(const Graph& graph, const Node& node, size_t operand, int64_t axis);

}  // namespace qport::quantizer
