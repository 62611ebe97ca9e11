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

// On one AVX2 core, XNNPACK took four times as long for PP-OCRv3's two TRANSPOSE_CONVs. Codes keep that
// operator, since Vela takes it and not DEPTH_TO_SPACE.
Replacement shuffle_tiling_deconvolutions(Rewriter& build, const Node& node) {
  const auto* deconv = node.as<Deconv>();
  if (!deconv) return std::nullopt;
  const Array filter = build.value(node.inputs[kFilter]).value();
  const int64_t block = deconv->window.strides.height;
  const Size2 tile = {block, block};
  const bool tiles = deconv->window.strides == tile && spatial_size(filter.shape()) == tile &&
                     deconv->window.pads == Pads{} && deconv->output_padding == Size2{0, 0};
  if (!tiles || block == 1) return std::nullopt;

  const int64_t outputs = filter.shape()[0];
  const int64_t inputs = filter.shape()[1];
  const int64_t cells = block * block;
  const Array bias = build.value(node.inputs[kBias]).value();
  std::vector<float> weights;
  std::vector<float> biases;
  for (int64_t cell = 0; cell < cells; ++cell) {
    for (int64_t pair = 0; pair < outputs * inputs; ++pair)
      weights.push_back(filter.values<float>()[pair * cells + cell]);
    std::ranges::copy(bias.values<float>(), std::back_inserter(biases));
  }
  build.set_name(node.name + "/tiles");
  const TensorId x = build.layer(ConvBias{.activation = deconv->activation}, node.inputs[kSource],
                                 Array::floats({cells * outputs, inputs, 1, 1}, weights),
                                 Array::floats({1, cells * outputs, 1, 1}, biases));
  build.set_name(node.name);
  return build.add(DepthToSpace{block}, {x});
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
