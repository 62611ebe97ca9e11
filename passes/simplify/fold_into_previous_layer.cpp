#include "passes/simplify/integer_weights.h"
#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

Array scaled_floats(Array filter, std::span<const double> gains) {
  const std::span<float> values = filter.mutable_values<float>();
  const size_t length = values.size() / gains.size();
  for (size_t channel = 0; channel < gains.size(); ++channel) {
    for (float& value : values.subspan(channel * length, length))
      value = static_cast<float>(value * gains[channel]);
  }
  return filter;
}

// The weights are copies, so a layer that shares the originals is not affected.
Weights folded_weights(const Rewriter& build, const Node& layer, const Affine& affine) {
  Array filter = *build.value(layer.inputs[kFilter]);
  std::vector<double> bias = real_bias(*build.value(layer.inputs[kBias]));
  std::vector<double> gains;
  for (int64_t channel = 0; channel < std::ssize(bias); ++channel) {
    gains.push_back(affine.scale(channel));
    bias[channel] = bias[channel] * affine.scale(channel) + affine.shift(channel);
  }
  const bool is_integer = filter.type().quantized();
  if (affine.has_scale()) filter = is_integer ? scaled_codes(filter, gains) : scaled_floats(filter, gains);
  if (is_integer) return integer_weights(build.type(layer.inputs[kSource]), filter, bias);
  return {filter, Array::floats({std::ssize(bias)}, std::vector<float>(bias.begin(), bias.end()))};
}

}  // namespace

Replacement fold_into_previous_layer(Rewriter& build, const Node& node) {
  const std::optional<Affine> affine = as_affine(build, node);
  const std::optional<Node> layer = affine ? sole_producer(build, affine->x) : std::nullopt;
  if (!layer || !is_layer(layer->op) || !activation_of(layer->op)->is_identity()) return std::nullopt;
  if (build.shape(layer->inputs[kBias]).size() != 1 || (layer->has_residual() && affine->has_scale()))
    return std::nullopt;
  if (!affine->is_along(layer_channel_axis(layer->op, build.shape(node.output).size()))) return std::nullopt;
  const auto [filter, bias] = folded_weights(build, *layer, *affine);
  return add_as(build, with_weights(build, *layer, filter, bias), node.output);
}

}  // namespace qport::passes
