// Pairs a model's tensors with the reference's, and builds the graphs that isolate one layer's error.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace qport {

struct TensorMatch {
  TensorId tensor = 0;
  TensorId reference = 0;
  size_t node = 0;  // that computes the tensor
};

// In running order. Tensors match when they have one origin, and hold real values of the same shape.
std::vector<TensorMatch> match_tensors(const Graph& reference, const Graph& graph);

// The values that a tensor of this origin would hold if nothing were rounded, given the source's.
Array from_source(const Array& source, const Origin& origin);

// Undoes the gains and offsets. The tensor keeps its own channels.
Array without_gains(const Array& values, const Origin& origin);

// The graph with every match cut open. Its inputs gain one for each match, which stands in for that tensor
// wherever it is read, and its outputs are the matches as they are computed, and then its own.
Graph cut_at_matches(Graph graph, const std::vector<TensorMatch>& matches);

// The reference with one more input, which replaces those channels of the tensor that the origin has.
Graph with_replaced_tensor(Graph reference, TensorId tensor, const Origin& origin);

// A value for that input: without gains, and with zeros in the channels that the origin does not have.
Array replacement_values(const Array& values, const Origin& origin, const Shape& source_shape);

}  // namespace qport
