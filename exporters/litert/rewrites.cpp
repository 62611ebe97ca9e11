#include "exporters/litert/rewrites.h"

#include <algorithm>

#include "exporters/litert/writer/model_builder.h"
#include "ir/geometry.h"

namespace qport::litert {

// TRANSPOSE_CONV can give up to stride - 1 cells beyond those that its filter reaches.
Replacement simplify_transposed_convolutions(Rewriter& build, const Node& node) {
  const auto* deconv = node.as<Deconv>();
  if (!deconv) return std::nullopt;
  const Window& window = deconv->window;
  const bool reaches = deconv->output_padding.height - window.pads.bottom < window.strides.height &&
                       deconv->output_padding.width - window.pads.right < window.strides.width;
  if (deconv->groups == 1 && window.dilations == Size2{} && reaches) return std::nullopt;
  return rewrites::deconv_as_convolution(build, *deconv, node);
}

// An average leaves out only the cells that SAME adds. Other padding is averaged in as zeros, and a factor
// for each cell then makes up for them. It runs after simplify_pools().
Replacement correct_padded_averages(Rewriter& build, const Node& node) {
  const auto* pool = node.as<Pool>();
  if (!pool || pool->kind != PoolKind::Average) return std::nullopt;
  const Size2 input = spatial_size(build.shape(node.inputs[0]));
  if (padding_for(pool->window, input, pool->kernel)) return std::nullopt;

  const PoolSpans spans = pool_spans(*pool, input);
  const auto cells = static_cast<float>(pool->kernel.height * pool->kernel.width);
  std::vector<float> factors;
  for (const PoolSpan& row : spans.rows) {
    for (const PoolSpan& column : spans.columns)
      factors.push_back(cells / static_cast<float>(row.divisor * column.divisor));
  }
  const TensorId padded = rewrites::pad_with_zeros(build, node.inputs[0], pool->window.pads);
  // As a layer, the average has a scale of its own.
  const int64_t channels = build.shape(padded)[1];
  Array shares({.shape = {channels, 1, pool->kernel.height, pool->kernel.width}});
  std::ranges::fill(shares.mutable_values<float>(), 1 / cells);
  const TensorId pooled = build.layer(ConvBias{{pool->window.strides}, channels}, padded, shares);
  const Shape map = {1, 1, std::ssize(spans.rows), std::ssize(spans.columns)};
  return build.binary(BinaryKind::Mul, pooled, build.constant(Array::floats(map, factors)));
}

Replacement flatten_high_matmuls(Rewriter& build, const Node& node) {
  return build.type(node.output).rank() > kDeviceRank ? rewrites::flatten_matmuls(build, node) : std::nullopt;
}

// The plainer ways of moving data take integers as they are.
Replacement expand_integer_arithmetic(Rewriter& build, const Node& node) {
  const bool takes_integers = node.as<Reshape>() || node.as<Transpose>() || node.as<Concat>() ||
                              node.as<Slice>() || node.as<Gather>() || node.as<Tile>();
  return takes_integers ? std::nullopt : rewrites::expand_arithmetic(build, node);
}

Replacement expand_sloped_elus(Rewriter& build, const Node& node) {
  const auto* unary = node.as<Unary>();
  if (!unary || unary->function.slope == 1) return std::nullopt;
  return rewrites::expand_functions({FunctionKind::Elu})(build, node);
}

}  // namespace qport::litert
