// A graph run part of the way on a set of samples. Only the tensors that later nodes need are kept.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

class Frontier {
 public:
  // Weights of nodes not yet run may change in the meantime. Each sample is the graph's inputs.
  Frontier(const Graph& graph, const std::vector<std::vector<Array>>& samples, std::string isa);

  // Runs the nodes before this one.
  void advance_to(size_t node);

  // Advances a float graph and its integer twin, which numbers its tensors alike. The twin is given the float
  // graph's rankings: with its own, later tensors would have their rows in another order, and could not be
  // held against each other.
  static void advance_together(Frontier& floats, size_t float_node, Frontier& integers, size_t integer_node);

  // A tensor that the next node reads, for every sample.
  std::vector<Array> values(TensorId tensor, const Layout& layout) const;

  // The most that one sample holds when the frontier stands before a layer.
  static size_t peak_bytes(const Graph& graph);

 private:
  const Graph& graph_;
  Uses uses_;
  std::string isa_;
  size_t next_node_ = 0;
  std::vector<std::map<TensorId, Array>> live_;  // by sample
};

}  // namespace qport::quantizer
