#include <algorithm>

#include "converter/passes/passes.h"
#include "converter/passes/patterns.h"

namespace qport {
namespace passes {
namespace {

Replacement as_reshape(Rewriter& build, const Node& node) {
  const Transpose* transpose = node.as<Transpose>();
  if (transpose == nullptr || transpose->order.empty() || !keeps_encoding(build.graph(), node))
    return std::nullopt;
  const Shape from = build.shape(node.inputs[0]);
  std::vector<int64_t> long_axes = transpose->order;
  std::erase_if(long_axes, [&](int64_t axis) { return from[axis] == 1; });
  // A batch of 1 may grow, and then a transpose that moves it would no longer be a reshape.
  if (!std::ranges::is_sorted(long_axes) || element_count(from) == 0 || transpose->order[0] != 0)
    return std::nullopt;
  Shape to = build.shape(node.output);
  to[0] = Reshape::kCopy;
  if (long_axes.size() == 1 && long_axes[0] != 0) *std::ranges::max_element(to) = Reshape::kRemaining;
  return build.add(Reshape{to}, node.inputs);
}

}  // namespace
}  // namespace passes

bool replace_trivial_transposes(Graph& graph) { return passes::rewrite_plain(graph, passes::as_reshape); }

}  // namespace qport
