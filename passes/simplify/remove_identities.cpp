#include <algorithm>

#include "ir/geometry.h"
#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

bool all_zero(const std::vector<int64_t>& values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 0; });
}

// For a node whose result has the type of its first operand.
bool does_nothing(const Node& node, const Shape& shape) {
  return std::visit(
      Overloaded{
          [](const Reshape&) { return true; },
          [](const Tile&) { return true; },
          [](const Convert&) { return true; },
          [](const Concat&) { return true; },
          [](const DepthToSpace&) { return true; },
          [](const SpaceToDepth&) { return true; },
          [](const Transpose& op) { return std::ranges::is_sorted(op.order); },
          [](const Slice& op) {
            return std::ranges::all_of(op.steps, [](int64_t step) { return step > 0; });
          },
          [](const Pad& op) { return all_zero(op.before); },
          [](const Unary& op) {
            return op.function.is_clamp() && op.function.low == -kInfinity && op.function.high == kInfinity;
          },
          [](const Reduce& op) { return op.axes.empty() && op.kind != ReduceKind::L2; },
          [&](const Pool& op) {
            return op.kernel == Size2{} && op.window.strides == Size2{} && op.window.pads == Pads{};
          },
          [&](const Resize& op) {
            return resize_taps(op, spatial_size(shape)) == resize_taps(Resize{}, spatial_size(shape));
          },
          [](const auto&) { return false; },
      },
      node.op);
}

Replacement merge_transposes(Rewriter& build, const Node& first, const Transpose& second) {
  const std::vector<int64_t> order = permuted(first.as<Transpose>()->order, second.order);
  return std::ranges::is_sorted(order) ? first.inputs[0] : build.transpose(first.inputs[0], order);
}

// A size that the second reshape copies follows the first one's rule for it.
Replacement merge_reshapes(Rewriter& build, const Node& first, const Node& second) {
  const Shape result = build.shape(second.output);
  if (result == build.shape(first.inputs[0])) return first.inputs[0];
  if (element_count(result) == 0) return build.reshape(first.inputs[0], result);
  Shape rule = second.as<Reshape>()->shape;
  for (size_t axis = 0; axis < rule.size(); ++axis) {
    if (rule[axis] != Reshape::kCopy) continue;
    const int64_t earlier = first.as<Reshape>()->shape[axis];
    const bool taken = earlier == Reshape::kRemaining && std::ranges::count(rule, Reshape::kRemaining) > 0;
    rule[axis] = taken ? result[axis] : earlier;
  }
  return build.add(Reshape{rule}, first.inputs);
}

Replacement without_empty_parts(Rewriter& build, Node concat) {
  const size_t dropped =
      std::erase_if(concat.inputs, [&](TensorId id) { return build.type(id).elements() == 0; });
  if (dropped == 0 || concat.inputs.empty()) return std::nullopt;
  return add_as(build, concat, concat.output);
}

// PyTorch replaces the NaN that attention gives for a row that is masked entirely. With no mask there is
// none.
Replacement without_nan_guard(const Rewriter& build, const Node& select) {
  const TensorId x = select.inputs[2];
  const std::optional<Node> softmax = build.producer_as<Softmax>(x);
  const std::optional<Node> negation = build.producer(select.inputs[0]);
  if (!softmax || !build.producer_as<MatMul>(softmax->inputs[0]) || !negation ||
      !is_binary(*negation, BinaryKind::Equal)) {
    return std::nullopt;
  }
  const std::optional<Node> is_number = build.producer(negation->inputs[0]);
  const std::optional<Array> zero = build.value(negation->inputs[1]);
  const bool guards = is_number && is_binary(*is_number, BinaryKind::Equal) &&
                      is_number->inputs == std::vector{x, x} && zero && all_zero(zero->to_integers()) &&
                      build.type(x) == build.type(select.output);
  return guards ? Replacement(x) : std::nullopt;
}

}  // namespace

Replacement remove_identities(Rewriter& build, const Node& node) {
  const Graph& graph = build.graph();
  const TensorId x = node.inputs[0];
  if (graph.type(x) == graph.type(node.output) && does_nothing(node, graph.shape(x))) return x;
  if (node.as<Select>()) return without_nan_guard(build, node);
  if (node.as<Concat>()) return without_empty_parts(build, node);

  const std::optional<Node> before = build.producer(x);
  if (!before || !keeps_encoding(graph, node) || !keeps_encoding(graph, *before)) return std::nullopt;
  if (node.as<Transpose>() && before->as<Transpose>())
    return merge_transposes(build, *before, *node.as<Transpose>());
  if (node.as<Reshape>() && before->as<Reshape>()) return merge_reshapes(build, *before, node);
  return std::nullopt;
}

}  // namespace qport::passes
