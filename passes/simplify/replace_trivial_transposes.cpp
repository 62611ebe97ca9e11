#include <algorithm>
#include <set>

#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// The tensors that have one cell per channel at every input size. A map that is 1 x 1 only at this size is
// not among them: at another, a reshape in place of its transpose would silently mix it up.
class PooledTensors {
 public:
  bool contains(TensorId id) const { return ids_.contains(id); }

  void note(const Graph& graph, const Node& node) {
    const auto is_pooled = [&](TensorId id) { return contains(id) || graph.constant(id) != nullptr; };
    const Shape& shape = graph.shape(node.output);
    const bool one_cell = shape.size() == 4 && (shape[1] * shape[2] == 1 || shape[2] * shape[3] == 1);
    if (one_cell && (node.as<AdaptivePool>() || std::ranges::all_of(node.inputs, is_pooled)))
      ids_.insert(node.output);
  }

 private:
  std::set<TensorId> ids_;
};

Replacement as_reshape(Rewriter& build, const Node& node) {
  const Transpose* transpose = node.as<Transpose>();
  if (transpose == nullptr || transpose->order[0] != 0 || !keeps_encoding(build.graph(), node))
    return std::nullopt;
  Shape shape = build.shape(node.output);
  const auto long_axes =
      std::count_if(shape.begin() + 1, shape.end(), [](int64_t size) { return size != 1; });
  if (long_axes > 1 || element_count(shape) == 0) return std::nullopt;
  shape[0] = Reshape::kCopy;
  return build.add(Reshape{shape}, node.inputs);
}

}  // namespace

Rule replace_trivial_transposes() {
  return [pooled = PooledTensors()](Rewriter& build, const Node& node) mutable {
    pooled.note(build.graph(), node);
    return pooled.contains(node.inputs[0]) ? as_reshape(build, node) : std::nullopt;
  };
}

}  // namespace qport::passes
