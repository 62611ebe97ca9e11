// Rewrites that more than one target needs. Each replaces a float node by others that give the same values,
// to float32 rounding, and leaves alone what it has already rewritten. What no rewrite can mend is left for
// the target's writer to refuse.
#pragma once

#include "passes/passes.h"

namespace qport::rewrites {

using passes::Replacement;
using passes::Rule;

// Applies the first rule that fits each node, until none does. Quantized nodes are left as they are.
void apply(Graph& graph, const std::vector<Rule>& rules);

// unfuse_layers.cpp: a layer keeps only a bias per channel and a clamp.
Replacement unfuse_layers(Rewriter& build, const Node& node);

// convolutions.cpp: a transposed convolution is an ordinary one over its spread-out input.
TensorId deconv_as_convolution(Rewriter& build, const Deconv& deconv, const Node& node);
// A depthwise layer with more taps becomes a sum of layers with fewer. It runs after unfuse_layers().
Rule peel_depthwise_filters(std::optional<int64_t> most_taps);
// DepthToSpace has one order of channels, (y, x, c).
Replacement reorder_pixel_shuffles(Rewriter& build, const Node& node);

// functions.cpp: spells out the listed functions in simpler ones.
Rule expand_functions(std::vector<FunctionKind> lacking);

// pooling.cpp: a pool is global, or has a solid window and explicit pads that do not count.
Replacement simplify_pools(Rewriter& build, const Node& node);

// resizing.cpp: a resize has a size and one of the listed rules, or becomes Gathers.
Rule simplify_resizes(std::vector<CoordinateRule> linear, std::vector<CoordinateRule> nearest);

// reductions.cpp: a Reduce keeps its axes, and is a pool where it can be.
Replacement simplify_reductions(Rewriter& build, const Node& node);
// Normalize, Lrn, the L2 norm and the last of equal maxima, from simpler operators.
Replacement expand_statistics(Rewriter& build, const Node& node);

// indexing.cpp: pads only add cells, in one of the listed modes; slices run forwards; indices are a list.
Rule simplify_indexing(std::vector<PadMode> modes);

// limit_rank.cpp: tensors of rank 5 and more are left only to operators that do not look at axes.
Replacement limit_rank(Rewriter& build, const Node& node);

// arithmetic.cpp: integer operators are computed in float, and Mod from Floor.
Replacement expand_arithmetic(Rewriter& build, const Node& node);
// Select, and the listed kinds of Binary, get operands of the result's shape.
Rule tile_operands(std::vector<BinaryKind> without_broadcast);
TensorId tiled_to(Builder& build, TensorId x, const Shape& shape);

// matmul.cpp: both operands have rank 2, or both have rank 3 and the same batch.
Replacement flatten_matmuls(Rewriter& build, const Node& node);
// Rank 3 becomes one product for each item.
Replacement unroll_matmuls(Rewriter& build, const Node& node);

// recurrent.cpp: a product and the gates' arithmetic for each step, in float. The steps share their weights,
// which stay int8 where the target can dequantize a constant.
Rule unroll_recurrences(bool keeps_codes);

// searching.cpp: a GridSample becomes Gathers of whole pixels at computed indices, and a blend.
Replacement expand_grid_samples(Rewriter& build, const Node& node);
// A TopK finds the largest, along the last axis.
Replacement simplify_rankings(Rewriter& build, const Node& node);

// Small steps that several rewrites take.
TensorId gather(Builder& build, TensorId x, int64_t axis, const std::vector<int64_t>& indices);
TensorId pad_with_zeros(Builder& build, TensorId x, const Pads& pads);

}  // namespace qport::rewrites
