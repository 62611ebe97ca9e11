#include <algorithm>

#include "ir/attributes.h"
#include "passes/simplify/patterns.h"
#include "runtime/reference/reference.h"

namespace qport::passes {
namespace {

std::optional<Node> transpose_to_last(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = build.producer_as<Transpose>(id);
  const bool matches =
      node && node->as<Transpose>()->order == kToNhwc && keeps_encoding(build.graph(), *node);
  return matches ? node : std::nullopt;
}

// The operator that does to channels-first operands what this one does to channels-last ones.
std::optional<Operator> for_channels_first(const Operator& op) {
  const OperatorFacts facts = facts_of(op);
  if (facts.takes != Takes::Numbers || facts.gives == Gives::Indices) return std::nullopt;
  if (facts.axes != Axes::Ignored && facts.axes != Axes::Named) return std::nullopt;
  const Operator moved = with_axes_moved(op, kToNhwc, 4);
  // Without both spatial axes, what is left is in the same order either way.
  const auto* reduce = std::get_if<Reduce>(&moved);
  if (reduce != nullptr && !reduce->keep_dims && reduce->axes != Shape{2, 3}) return std::nullopt;
  return moved;
}

Shape with_four_axes(Shape shape) {
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return shape;
}

// Whether the channels-first twin of an operand can be had without moving data at run time.
bool has_free_twin(const Rewriter& build, TensorId id) {
  const Shape shape = with_four_axes(build.shape(id));
  if (build.type(id).quant.per_channel()) return false;
  return transpose_to_last(build, id) || real_constant(build, id) || shape[1] * shape[2] == 1;
}

TensorId twin(Rewriter& build, TensorId id) {
  if (const std::optional<Node> transpose = transpose_to_last(build, id)) return transpose->inputs[0];
  if (build.type(id).elements() == 1 && build.shape(id).empty()) return id;
  const Shape last = with_four_axes(build.shape(id));
  const Shape first = permuted(last, kToNchw);
  const std::optional<Array> constant = real_constant(build, id);
  if (!constant)
    return build.add(Reshape{{last.size() == build.shape(id).size() ? Reshape::kCopy : 1, first[1], 1, 1}},
                     {id});
  const Array values = constant->reshaped(last);
  return build.constant(reference::evaluate(Transpose{kToNchw}, {&values, 1}, {.shape = first}));
}

bool can_move(const Rewriter& build, const Node& node) {
  const auto fits = [&](TensorId id) {
    return build.shape(id).size() <= 4 && !build.type(id).quant.per_channel();
  };
  const auto is_map = [&](TensorId id) { return build.shape(id).size() == 4; };
  return fits(node.output) && std::ranges::all_of(node.inputs, fits) &&
         std::ranges::any_of(node.inputs, is_map) && for_channels_first(node.op);
}

// op(to_last(x)) becomes to_last(op(x)).
Replacement sink(Rewriter& build, Node node) {
  const auto is_transposed = [&](TensorId id) { return transpose_to_last(build, id).has_value(); };
  const auto is_free = [&](TensorId id) { return has_free_twin(build, id); };
  if (std::ranges::none_of(node.inputs, is_transposed) || !can_move(build, node) ||
      !std::ranges::all_of(node.inputs, is_free)) {
    return std::nullopt;
  }
  node.op = *for_channels_first(node.op);
  for (TensorId& input : node.inputs) input = twin(build, input);
  const TensorId result = add_as(build, node, node.output);
  return build.shape(result).size() == 4 ? build.transpose(result, kToNhwc) : result;
}

// to_first(op(x)) becomes op(to_first(x)), for the whole chain that leads from a channels-last input.
Replacement hoist(Rewriter& build, const Node& transpose) {
  const auto is_constant = [&](TensorId id) { return real_constant(build, id).has_value(); };
  std::vector<Node> chain;
  TensorId x = transpose.inputs[0];
  for (std::optional<Node> node = sole_producer(build, x); node && can_move(build, *node);
       node = sole_producer(build, x)) {
    const TensorId data = is_constant(node->inputs[0]) ? node->inputs.back() : node->inputs[0];
    const auto constants = std::ranges::count_if(node->inputs, is_constant);
    if (constants + 1 != std::ssize(node->inputs) || is_constant(data) || build.shape(data).size() != 4)
      break;
    chain.push_back(*node);
    x = data;
  }
  if (chain.empty()) return std::nullopt;

  TensorId moved = build.transpose(x, kToNchw);
  for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
    for (TensorId& input : node->inputs) input = input == x ? moved : twin(build, input);
    node->op = *for_channels_first(node->op);
    x = node->output;
    moved = add_as(build, *node, x);
  }
  return moved;
}

}  // namespace

Replacement cancel_transposes(Rewriter& build, const Node& node) {
  const Transpose* transpose = node.as<Transpose>();
  if (transpose == nullptr) return sink(build, node);
  if (transpose->order != kToNchw || !keeps_encoding(build.graph(), node)) return std::nullopt;
  const std::optional<Node> inverse = transpose_to_last(build, node.inputs[0]);
  return inverse ? inverse->inputs[0] : hoist(build, node);
}

}  // namespace qport::passes
