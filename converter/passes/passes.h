// Rewrites that leave a graph's results unchanged, but for rounding. Each is in the file of its name, and
// returns whether it changed anything. To add one, declare it here and enter it in simplify.cpp's table.
#pragma once

#include "ir/graph.h"

namespace qport {

// Runs every pass until none applies, verifying the graph after each.
void simplify(Graph& graph);

// The first step for an imported graph, whose layers may still read dequantized constants. Those that also
// read a dequantized source become integer layers with the same scales; the others get float weights.
bool make_layers_integer(Graph& graph);

// Operators that do nothing, and reshapes or transposes of each other.
bool remove_identities(Graph& graph);
// Hard-sigmoid, hard-swish, SiLU, GELU, Mish, clamps and leaky ReLU that were written out in pieces.
bool recognise_functions(Graph& graph);
bool recognise_normalization(Graph& graph);
// Channel shuffle, depth-to-space and space-to-depth, from transposes, gathers and slices.
bool recognise_shuffles(Graph& graph);
bool recognise_global_pools(Graph& graph);
// Moves work on channels-last tensors to the channels-first side of a transpose, until transposes meet.
bool cancel_transposes(Graph& graph);
// Moves elementwise work in front of a reshape that drops axes of size 1, so that it meets its layer.
bool sink_reshapes(Graph& graph);
bool fold_pads(Graph& graph);
// Chains of Mul, Add, Sub and Div by constants become a Mul and an Add at most.
bool merge_affine(Graph& graph);
// Such steps, and so batch norm and bias, go into the weights of the layer before or after them.
bool fold_into_previous_layer(Graph& graph);
bool fold_into_next_layer(Graph& graph);
bool fuse_residuals(Graph& graph);
bool fuse_activations(Graph& graph);
bool fuse_binary_clamps(Graph& graph);
// A transpose that moves only axes of size 1 is a reshape.
bool replace_trivial_transposes(Graph& graph);
// An operator between dequantizing and quantizing Converts reads and writes the codes itself.
bool absorb_conversions(Graph& graph);
bool fold_constants(Graph& graph);

}  // namespace qport
