// Rules that leave a graph's results unchanged, but for rounding, and the driver that applies them.
// simplify/ has those for every model, each in the file of its name; rewrites/ has those that targets choose.
#pragma once

#include "ir/rewriter.h"

namespace qport::passes {

using Rule = Rewriter::Rule;
using Replacement = std::optional<TensorId>;

struct Pass {
  std::string_view name;
  Rule rule;  // each sweep takes a copy, so what a rule remembers lasts for one sweep
};

// Sweeps the graph with each pass in turn, and verifies it, until a round changes nothing. Returns whether
// that happened. Nodes whose result has a layout of its own are left alone.
bool run_passes(Graph& graph, std::span<const Pass> passes, int most_rounds);

// For bisecting: no replacement is made after so many more, and the last is named in a warning. The
// environment variable QPORT_STOP_PASSES_AFTER gives the first count.
void stop_passes_after(std::optional<int64_t> replacements);

// Runs all the passes below.
void simplify(Graph& graph);

// The first step for an imported graph, whose layers may still read dequantized constants. Those that also
// read a dequantized source become integer layers with the same scales; the others get float weights.
void make_layers_integer(Graph& graph);

// The factor that attention gives its queries, keys or scores goes into the layer that made them. What is
// left is a multiplication by 1.
void fold_attention_scales(Graph& graph);

// Operators that do nothing, and reshapes or transposes of each other.
Replacement remove_identities(Rewriter& build, const Node& node);
// Hard-sigmoid, hard-swish, SiLU, GELU, Mish, clamps and leaky ReLU that were written out in pieces.
Replacement recognise_functions(Rewriter& build, const Node& node);
Replacement recognise_normalization(Rewriter& build, const Node& node);
// Channel shuffle, depth-to-space and space-to-depth, from transposes, gathers and slices.
Replacement recognise_shuffles(Rewriter& build, const Node& node);
Replacement recognise_global_pools(Rewriter& build, const Node& node);
// Moves work on channels-last tensors to the channels-first side of a transpose, until transposes meet.
Replacement cancel_transposes(Rewriter& build, const Node& node);
// Moves elementwise work in front of a reshape that drops axes of size 1, so that it meets its layer.
Replacement sink_reshapes(Rewriter& build, const Node& node);
Replacement fold_pads(Rewriter& build, const Node& node);
// Chains of Mul, Add, Sub and Div by constants become a Mul and an Add at most.
Replacement merge_affine(Rewriter& build, const Node& node);
// Such steps, and so batch norm and bias, go into the weights of the layer before or after them.
Replacement fold_into_previous_layer(Rewriter& build, const Node& node);
Replacement fold_into_next_layer(Rewriter& build, const Node& node);
Replacement fuse_residuals(Rewriter& build, const Node& node);
Replacement fuse_activations(Rewriter& build, const Node& node);
Replacement fuse_binary_clamps(Rewriter& build, const Node& node);
// A transpose that moves only axes of size 1 is a reshape.
Rule replace_trivial_transposes();
// An operator between dequantizing and quantizing Converts reads and writes the codes itself.
Rule absorb_conversions();
Replacement fold_constants(Rewriter& build, const Node& node);

// The value of a node whose operands are known. All folding, in importers too, comes through here.
Array folded(const Graph& graph, const Node& node, std::span<const Array> operands);

}  // namespace qport::passes
