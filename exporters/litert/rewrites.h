// The rewrites that only LiteRT needs.
#pragma once

#include "passes/rewrites/rewrites.h"

namespace qport::litert {

using rewrites::Replacement;
using rewrites::Rule;

// rewrites.cpp, for float nodes.
Replacement simplify_transposed_convolutions(Rewriter& build, const Node& node);
Replacement shuffle_tiling_deconvolutions(Rewriter& build, const Node& node);
Replacement correct_padded_averages(Rewriter& build, const Node& node);
Replacement flatten_high_matmuls(Rewriter& build, const Node& node);
Replacement expand_integer_arithmetic(Rewriter& build, const Node& node);
Replacement expand_sloped_elus(Rewriter& build, const Node& node);

// channel_orders.cpp: accelerators decline a Gather. Where one only reorders channels, the tensors after it
// keep its operand's order, if they end in filters that can take that order instead. A squeeze-and-excitation
// block does.
void absorb_channel_orders(Graph& graph);

// integer_forms.cpp: a quantized node that LiteRT has no sound kernel for, at its types and scales, runs in
// float between conversions. A layer between 8 and 16 bits runs in 16.
Replacement fit_integer_forms(Rewriter& build, const Node& node);

}  // namespace qport::litert
