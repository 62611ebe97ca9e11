#include <algorithm>
#include <map>

#include "ir/integer_product.h"
#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

bool has_channels_on(const TensorType& type, int64_t axis) {
  return !type.quant.per_channel() || type.quant.axis == axis;
}

// An integer layer with an F32 result can write codes instead, if its residual is codes of that type too.
bool let_layer_write(const Rewriter& build, Node& layer, const TensorType& result) {
  const int64_t axis = layer_channel_axis(layer.op, result.rank());
  if (!build.type(layer.inputs[kSource]).quantized() || !has_channels_on(result, axis)) return false;
  if (!layer.has_residual()) return true;
  const std::optional<TensorId> residual = codes_behind(build, layer.inputs[kResidual]);
  if (!residual || build.type(*residual).dtype != result.dtype ||
      !has_channels_on(build.type(*residual), axis))
    return false;
  layer.inputs[kResidual] = *residual;
  return true;
}

// Fails if an operand is computed in float.
bool let_node_read_codes(const Rewriter& build, Node& node) {
  if (node.as<MatMul>() && build.shape(node.inputs[0]).back() > kSafeProductDepth) return false;
  bool reads_codes = false;
  for (TensorId& input : node.inputs) {
    input = codes_behind(build, input).value_or(input);
    const TensorType type = build.type(input);
    if ((type.dtype == DataType::F32 && !build.value(input)) ||
        (is_pool(node.op) && !has_channels_on(type, 1)))
      return false;
    reads_codes |= type.quantized();
  }
  return reads_codes;
}

// Whether no value is rounded on its way through.
bool only_copies(const Rewriter& build, const Node& node) {
  const auto is_alike = [&](TensorId id) { return same_encoding(build.type(id), build.type(node.output)); };
  if (!only_moves_data(node.op) || node.as<Relayout>() || (node.as<Pad>() && node.as<Pad>()->value != 0))
    return false;
  return keeps_encoding(build.graph(), node) && std::ranges::all_of(node.inputs, is_alike);
}

Replacement absorbed(Rewriter& build, const Node& convert) {
  const TensorType result = build.type(convert.output);
  if (const std::optional<TensorId> codes = codes_behind(build, convert.inputs[0])) {
    if (same_encoding(build.type(*codes), result)) return codes;
    const std::optional<Node> mover =
        build.readers(convert.inputs[0]) == 1 ? sole_producer(build, *codes) : std::nullopt;
    const bool can_requantize = mover && only_copies(build, *mover);
    return can_requantize ? add_as(build, *mover, convert.output)
                          : build.convert(*codes, encoding_of(result));
  }
  std::optional<Node> before = sole_producer(build, convert.inputs[0]);
  if (!before) return std::nullopt;
  const bool can_write =
      is_layer(before->op) ? let_layer_write(build, *before, result) : let_node_read_codes(build, *before);
  return can_write ? Replacement(add_as(build, *before, convert.output)) : std::nullopt;
}

}  // namespace

Rule absorb_conversions() {
  // Some tools quantize a tensor once for each reader. Merged, those Converts can be absorbed in the next
  // round.
  return [last_quantized = std::map<TensorId, TensorId>()](Rewriter& build,
                                                           const Node& node) mutable -> Replacement {
    const Graph& graph = build.graph();
    const TensorId x = node.inputs[0];
    if (!node.as<Convert>() || graph.type(x).dtype != DataType::F32 || !graph.type(node.output).quantized())
      return std::nullopt;
    if (const Replacement result = absorbed(build, node)) return result;
    const auto earlier = last_quantized.find(x);
    if (earlier != last_quantized.end() && graph.type(earlier->second) == graph.type(node.output))
      return earlier->second;
    last_quantized[x] = node.output;
    return std::nullopt;
  };
}

}  // namespace qport::passes
