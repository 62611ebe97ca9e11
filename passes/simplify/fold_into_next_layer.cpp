#include <cmath>

#include "passes/projections.h"
#include "passes/simplify/integer_weights.h"
#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// Calls visit(output channel, input channel, taps) for each part of the filter.
template <class Visitor>
void for_each_kernel(Array& filter, int64_t groups, const Visitor& visit) {
  const AxisSplit split = split_at(filter.shape(), 1);
  const std::span<float> values = filter.mutable_values<float>();
  for (int64_t output = 0; output < split.outer; ++output) {
    const int64_t first_input = output / (split.outer / groups) * split.size;
    for (int64_t input = 0; input < split.size; ++input) {
      visit(output, first_input + input,
            values.subspan((output * split.size + input) * split.inner, split.inner));
    }
  }
}

// Padding keeps a shift out of the layer, but not the factor before it: a * x + b is a * (x + b / a).
std::optional<Affine> factor_past_shift(Rewriter& build, const Affine& shift) {
  const std::optional<Node> step = sole_producer(build, shift.x);
  const std::optional<Affine> factor = step ? as_affine(build, *step) : std::nullopt;
  // Factors that differ by channel even out the channels' ranges, so those are better left.
  if (!factor || shift.has_scale() || factor->has_shift() || factor->scales.size() != 1 ||
      !build.producer(factor->x))
    return std::nullopt;
  Affine earlier = {.x = factor->x, .axis = shift.axis, .shifts = shift.shifts};
  for (double& value : earlier.shifts) {
    value /= factor->scale(0);
    if (!std::isfinite(static_cast<float>(value))) return std::nullopt;
  }
  return Affine{.x = add_affine(build, earlier), .scales = factor->scales};
}

Replacement with_affine(Rewriter& build, Node layer, const Affine& affine) {
  if (affine.has_shift() && !reads_no_padding(build.graph(), layer)) {
    const std::optional<Affine> factor = factor_past_shift(build, affine);
    return factor ? with_affine(build, std::move(layer), *factor) : std::nullopt;
  }
  Array filter = *build.value(layer.inputs[kFilter]);
  std::vector<double> bias = real_bias(*build.value(layer.inputs[kBias]));
  for_each_kernel(filter, layer_groups(layer.op), [&](int64_t output, int64_t input, std::span<float> taps) {
    for (float& tap : taps) {
      bias[output] += tap * affine.shift(input);
      tap = static_cast<float>(tap * affine.scale(input));
    }
  });
  layer.inputs[kSource] = affine.x;
  const Array new_bias = Array::floats({std::ssize(bias)}, std::vector<float>(bias.begin(), bias.end()));
  return add_as(build, with_weights(build, layer, filter, new_bias), layer.output);
}

// A reordering of the channels, such as from RGB to BGR.
Replacement with_gather(Rewriter& build, Node layer, const Node& gather) {
  const std::optional<Array> indices = build.value(gather.inputs[1]);
  const Array old_filter = *build.value(layer.inputs[kFilter]);
  const int64_t channels = old_filter.shape()[1];
  if (!indices || indices->shape() != Shape{channels} || layer_groups(layer.op) != 1) return std::nullopt;
  if (build.type(gather.inputs[0]) != build.type(gather.output)) return std::nullopt;

  const std::vector<int64_t> order = indices->to_integers();
  const AxisSplit split = split_at(old_filter.shape(), 1);
  Array filter(old_filter.type());
  const std::span<float> values = filter.mutable_values<float>();
  const float* next = old_filter.values<float>().data();
  for (int64_t output = 0; output < split.outer; ++output) {
    for (const int64_t index : order) {
      const int64_t input = (index + channels) % channels;
      for (float& tap : values.subspan((output * channels + input) * split.inner, split.inner))
        tap += *next++;
    }
  }
  layer.inputs[kSource] = gather.inputs[0];
  return add_as(build, with_weights(build, layer, filter, *build.value(layer.inputs[kBias])), layer.output);
}

}  // namespace

Replacement fold_into_next_layer(Rewriter& build, const Node& node) {
  if (!is_layer(node.op) || !is_float(build.graph(), node)) return std::nullopt;
  const std::optional<Node> step = sole_producer(build, node.inputs[kSource]);
  if (!step || build.shape(node.inputs[kBias]).size() != 1 ||
      !build.type(node.inputs[kFilter]).layout.plain())
    return std::nullopt;
  const int64_t axis = layer_channel_axis(node.op, build.shape(step->output).size());
  if (step->as<Gather>() && step->as<Gather>()->axis == axis) return with_gather(build, node, *step);
  const std::optional<Affine> affine = as_affine(build, *step);
  return affine && affine->is_along(axis) ? with_affine(build, node, *affine) : std::nullopt;
}

}  // namespace qport::passes
