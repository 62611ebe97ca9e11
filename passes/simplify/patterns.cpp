#include "passes/simplify/patterns.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace qport::passes {
namespace {

// The constant as an Affine's axis and scales, if it varies along one axis of x at most.
std::optional<Affine> channel_constant(const Rewriter& build, TensorId x, TensorId constant) {
  const Shape shape = build.shape(constant);
  const auto is_long = [](int64_t size) { return size != 1; };
  if (element_count(shape) == 0) return std::nullopt;
  const std::optional<Array> value = real_constant(build, constant);
  if (!value) return std::nullopt;
  const std::span<const float> values = value->values<float>();
  const bool is_uniform = std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
  if (!is_uniform && std::ranges::count_if(shape, is_long) > 1) return std::nullopt;
  const std::span<const float> distinct = is_uniform ? values.first(1) : values;
  if (!std::ranges::all_of(distinct, [](float each) { return std::isfinite(each); })) return std::nullopt;

  Affine found{.x = x, .scales = {distinct.begin(), distinct.end()}};
  if (!is_uniform)
    found.axis = std::ssize(build.shape(x)) - (shape.end() - std::ranges::find_if(shape, is_long));
  return found;
}

std::optional<Affine> affine_of_operand(const Rewriter& build, const Node& node, size_t index) {
  const TensorId x = node.inputs[index];
  if (build.shape(x) != build.shape(node.output)) return std::nullopt;
  std::optional<Affine> found = channel_constant(build, x, node.inputs[1 - index]);
  if (!found || is_binary(node, BinaryKind::Mul)) return found;

  std::vector<double> values = std::exchange(found->scales, {1});
  if (is_binary(node, BinaryKind::Div)) {
    if (index != 0 || std::ranges::count(values, 0.0) > 0) return std::nullopt;
    for (double& value : values) value = 1 / value;
    found->scales = std::move(values);
    return found;
  }
  found->shifts = std::move(values);
  if (is_binary(node, BinaryKind::Sub)) {
    for (double& value : index == 0 ? found->shifts : found->scales) value = -value;
  }
  return found;
}

TensorId add_channel_constant(Rewriter& build, const Affine& affine, const std::vector<double>& values) {
  Shape shape;
  if (values.size() > 1) {
    shape.assign(build.shape(affine.x).size(), 1);
    shape[*affine.axis] = std::ssize(values);
  }
  return build.constant(Array::floats(shape, std::vector<float>(values.begin(), values.end())));
}

}  // namespace

bool is_float(const Graph& graph, const Node& node) {
  const auto holds_floats = [&](TensorId id) { return graph.type(id).dtype == DataType::F32; };
  return holds_floats(node.output) && std::ranges::all_of(node.inputs, holds_floats);
}

bool keeps_encoding(const Graph& graph, const Node& node) {
  const TensorType& result = graph.type(node.output);
  return !result.quant.per_channel() && same_encoding(graph.type(node.inputs[0]), result);
}

bool is_binary(const Node& node, BinaryKind kind) {
  const auto* binary = node.as<Binary>();
  return binary != nullptr && binary->kind == kind && binary->activation.is_identity();
}

std::optional<Node> sole_producer(const Rewriter& build, TensorId id) {
  return build.readers(id) == 1 ? build.producer(id) : std::nullopt;
}

std::optional<TensorId> codes_behind(const Rewriter& build, TensorId id) {
  const Graph& graph = build.graph();
  const std::optional<Node> convert = build.producer_as<Convert>(id);
  if (!convert || graph.type(id).dtype != DataType::F32) return std::nullopt;
  return graph.type(convert->inputs[0]).quantized() ? std::optional(convert->inputs[0]) : std::nullopt;
}

std::optional<Array> real_constant(const Rewriter& build, TensorId id) {
  const std::optional<Array> stored = build.value(codes_behind(build, id).value_or(id));
  const bool is_real = stored && (stored->dtype() == DataType::F32 || stored->type().quantized());
  return is_real ? std::optional(dequantize(*stored)) : std::nullopt;
}

std::optional<float> scalar_constant(const Rewriter& build, TensorId id) {
  if (build.graph().type(id).elements() != 1) return std::nullopt;
  const std::optional<Array> value = real_constant(build, id);
  return value ? std::optional(value->values<float>()[0]) : std::nullopt;
}

TensorId add_as(Rewriter& build, Node node, TensorId like) {
  build.set_name(node.name);
  return build.add(std::move(node.op), std::move(node.inputs), encoding_of(build.type(like)));
}

Node with_weights(Rewriter& build, Node layer, Array filter, Array bias) {
  layer.inputs[kFilter] = build.constant(std::move(filter), layer.name + "#filter");
  layer.inputs[kBias] = build.constant(std::move(bias), layer.name + "#bias");
  return layer;
}

// Judged in float, so that 6 times a sixth counts as 1.
bool Affine::has_scale() const {
  return std::ranges::any_of(
      scales, [](double value) { return std::abs(value - 1) > std::numeric_limits<float>::epsilon() / 2; });
}

bool Affine::has_shift() const {
  return std::ranges::any_of(shifts, [](double value) { return value != 0; });
}

std::optional<Affine> as_affine(const Rewriter& build, const Node& node) {
  const auto is = [&](BinaryKind kind) { return is_binary(node, kind); };
  const bool is_arithmetic =
      is(BinaryKind::Add) || is(BinaryKind::Sub) || is(BinaryKind::Mul) || is(BinaryKind::Div);
  if (!is_arithmetic || !is_float(build.graph(), node)) return std::nullopt;
  const std::optional<Affine> of_first = affine_of_operand(build, node, 0);
  return of_first ? of_first : affine_of_operand(build, node, 1);
}

std::optional<Affine> compose(const Affine& outer, const Affine& inner) {
  if (inner.axis && !outer.is_along(*inner.axis)) return std::nullopt;
  Affine both{inner.x, inner.axis ? inner.axis : outer.axis};
  both.scales.resize(std::max(outer.scales.size(), inner.scales.size()));
  both.shifts.resize(std::max({outer.scales.size(), outer.shifts.size(), inner.shifts.size()}));
  for (int64_t channel = 0; channel < std::ssize(both.scales); ++channel) {
    both.scales[channel] = outer.scale(channel) * inner.scale(channel);
  }
  for (int64_t channel = 0; channel < std::ssize(both.shifts); ++channel) {
    both.shifts[channel] = outer.scale(channel) * inner.shift(channel) + outer.shift(channel);
  }
  return both;
}

TensorId add_affine(Rewriter& build, const Affine& affine) {
  TensorId y = affine.x;
  if (affine.has_scale())
    y = build.binary(BinaryKind::Mul, y, add_channel_constant(build, affine, affine.scales));
  if (affine.has_shift())
    y = build.binary(BinaryKind::Add, y, add_channel_constant(build, affine, affine.shifts));
  return y;
}

}  // namespace qport::passes
