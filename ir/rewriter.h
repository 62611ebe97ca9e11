// The one way in which passes and targets change a graph's structure.
//
// rewrite() shows a rule each node in order. The rule looks back at what feeds the node, and either returns
// nothing, which keeps the node, or builds a replacement and returns the tensor that stands for the node's
// result. Nodes that lose their last reader die at once, so a chain folds in one sweep, in linear time.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace qport {

class Rewriter : public Builder {
 public:
  using Rule = std::function<std::optional<TensorId>(Rewriter&, const Node&)>;

  // A copy of the node that computes the tensor, as the graph stood when the rule was called.
  std::optional<Node> producer(TensorId id) const;

  // The same, if its operator is an Op.
  template <class Op>
  std::optional<Node> producer_as(TensorId id) const {
    std::optional<Node> node = producer(id);
    return node && node->as<Op>() ? node : std::nullopt;
  }

  // How many operands of live nodes, and how many outputs, are this tensor.
  int readers(TensorId id) const { return id < readers_.size() ? readers_[id] : 0; }

 private:
  friend bool rewrite(Graph& graph, const Rule& rule);
  explicit Rewriter(Graph& graph);

  bool apply(const Rule& rule, Node node);
  void substitute(const Node& node, TensorId result, size_t first_new_node);
  void add_readers(TensorId id, int change);

  std::vector<std::optional<size_t>> producers_;
  std::vector<int> readers_;
  std::vector<TensorId> aliases_;
};

// Returns whether the rule replaced anything. New nodes are named after the one they replace. When the
// returned tensor is the last one built, it inherits the old result's name and origin, but keeps its own
// type. The shape must not change. Dead code is removed at the end, so tensors are renumbered.
bool rewrite(Graph& graph, const Rewriter::Rule& rule);

}  // namespace qport
