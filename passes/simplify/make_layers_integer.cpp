#include <algorithm>
#include <cmath>
#include <set>

#include "ir/verifier.h"
#include "passes/simplify/integer_weights.h"
#include "passes/simplify/patterns.h"
#include "support/messages.h"

namespace qport::passes {
namespace {

bool agree(double actual, double expected) {
  return std::abs(actual - expected) <= kBiasScaleTolerance * expected;
}

// Moves a dequantization behind an operator that only picks codes, so that it reaches the layer after it.
Replacement on_codes(Rewriter& build, Node node) {
  const Pad* pad = node.as<Pad>();
  const bool is_max_pool = node.as<Pool>() && node.as<Pool>()->kind == PoolKind::Max;
  if (!(only_moves_data(node.op) || is_max_pool) || (pad != nullptr && pad->value != 0)) return std::nullopt;
  const std::span<TensorId> data = data_operands(node.op, std::span(node.inputs));
  for (TensorId& input : data) {
    const std::optional<TensorId> codes = codes_behind(build, input);
    if (!codes || build.type(*codes).quant.per_channel()) return std::nullopt;
    input = *codes;
    if (!same_encoding(build.type(input), build.type(data[0]))) return std::nullopt;
  }
  return build.convert(add_as(build, node, data[0]), {});
}

class LayerConverter {
 public:
  Replacement operator()(Rewriter& build, const Node& layer) {
    const std::optional<TensorId> filter_codes = codes_behind(build, layer.inputs[kFilter]);
    if (!filter_codes && !codes_behind(build, layer.inputs[kBias])) return std::nullopt;
    const std::optional<TensorId> source =
        filter_codes && suits_a_layer(build.type(*filter_codes)) ? source_codes(build, layer) : std::nullopt;
    if (!source) {
      float_layers_.push_back(layer.name);
      const Array filter = *real_constant(build, layer.inputs[kFilter]);
      return add_as(build, with_weights(build, layer, filter, *real_constant(build, layer.inputs[kBias])),
                    layer.output);
    }

    const Array filter = *build.value(*filter_codes);
    const Array bias = *build.value(codes_behind(build, layer.inputs[kBias]).value_or(layer.inputs[kBias]));
    check_bias_scale(layer, build.type(*source), filter.type(), bias.type());
    const Weights weights = within(
        describe(layer), [&] { return integer_weights(build.type(*source), filter, real_bias(bias)); });
    Node integer = with_weights(build, layer, weights.filter, weights.bias);
    integer.inputs[kSource] = *source;
    return add_as(build, integer, layer.output);
  }

  void report() const {
    if (!rescaled_.empty()) {
      warn(
          "in {} layer(s) the bias scale is not src_scale x filter_scale, so the bias was rescaled; the "
          "first is {}",
          rescaled_.size(), rescaled_.front());
    }
    if (!float_layers_.empty()) {
      warn(
          "{} layer(s) with quantized weights run in float, from '{}' on: an integer layer needs a quantized "
          "input "
          "with one scale, and weights of 4 or 8 bits with one scale or one per output channel",
          float_layers_.size(), float_layers_.front());
    }
  }

 private:
  static bool suits_a_layer(const TensorType& filter) {
    return info(filter.dtype).bits <= 8 && (!filter.quant.per_channel() || filter.quant.axis == 0);
  }

  // The codes that the layer can read. Codes with a scale per channel serve if the source is dequantized with
  // one scale for all, which arrives here as a Mul: what is left over is then the tensor's factors.
  std::optional<TensorId> source_codes(Rewriter& build, const Node& layer) {
    const std::optional<Node> before = build.producer(layer.inputs[kSource]);
    const Affine gain =
        (before ? as_affine(build, *before) : std::nullopt).value_or(Affine{layer.inputs[kSource]});
    const std::optional<TensorId> codes = codes_behind(build, gain.x);
    if (!codes || build.value(*codes) || gain.has_shift()) return std::nullopt;
    const TensorType type = build.type(*codes);
    const int64_t axis = layer_channel_axis(layer.op, type.rank());
    if (!gain.is_along(axis) || (type.quant.per_channel() && type.quant.axis != axis)) return std::nullopt;

    const double scale = type.quant.step(0) * gain.scale(0);
    Quantization seen{static_cast<float>(scale), {}, type.quant.zero_points, axis};
    for (int64_t channel = 0; channel < type.shape[axis]; ++channel) {
      if (scale <= 0 || !agree(type.quant.step(channel) * gain.scale(channel), scale)) return std::nullopt;
      seen.factors.push_back(static_cast<float>(type.quant.step(channel) / scale));
    }
    if (!agree(type.quant.scale, scale)) {
      if (read_by_layers_.contains(*codes)) return build.convert(*codes, {type.dtype, seen});
      build.graph().tensors[*codes].type.quant = seen;
    }
    read_by_layers_.insert(*codes);
    return codes;
  }

  void check_bias_scale(const Node& layer, const TensorType& source, const TensorType& filter,
                        const TensorType& bias) {
    for (int64_t channel = 0; bias.quantized() && channel < filter.shape[0]; ++channel) {
      const double expected = double{source.quant.scale} * filter.quant.step(channel);
      if (agree(bias.quant.step(channel), expected)) continue;
      rescaled_.push_back(
          text("{}, with {} instead of {:.7g}", describe(layer), bias.quant.step(channel), expected));
      return;
    }
  }

  std::set<TensorId> read_by_layers_;  // their scale must stay as it is
  std::vector<std::string> rescaled_;
  std::vector<std::string> float_layers_;
};

}  // namespace

void make_layers_integer(Graph& graph) {
  LayerConverter converter;
  rewrite(graph, [&](Rewriter& build, const Node& node) {
    return is_layer(node.op) ? converter(build, node) : on_codes(build, node);
  });
  converter.report();
}

}  // namespace qport::passes
