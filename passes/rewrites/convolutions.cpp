#include <algorithm>
#include <numeric>

#include "ir/geometry.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

// Puts stride - 1 zeros after each cell. The channels that are added as zeros become the cells between.
TensorId spread_out(Builder& build, TensorId x, Size2 strides) {
  const int64_t block = std::lcm(strides.height, strides.width);
  if (block == 1) return x;
  const Shape shape = build.shape(x);
  x = build.add(Pad{{0, 0, 0, 0}, {0, shape[1] * (block * block - 1), 0, 0}}, {x});
  x = build.add(DepthToSpace{block}, {x});
  const Shape ends = {shape[2] * block, shape[3] * block};
  return build.add(Slice{{2, 3}, {0, 0}, ends, {block / strides.height, block / strides.width}}, {x});
}

Array flipped(Array filter) {
  const int64_t taps = filter.shape()[2] * filter.shape()[3];
  const std::span<float> values = filter.mutable_values<float>();
  for (int64_t start = 0; start < filter.elements(); start += taps) {
    std::ranges::reverse(values.subspan(start, taps));
  }
  return filter;
}

}  // namespace

TensorId deconv_as_convolution(Rewriter& build, const Deconv& deconv, const Node& node) {
  const Array filter = build.value(node.inputs[kFilter]).value();
  const Size2 output = spatial_size(build.shape(node.output));
  const Window& window = deconv.window;
  build.set_name(node.name + "/spread");
  TensorId x = spread_out(build, node.inputs[kSource], window.strides);

  const Size2 input = spatial_size(build.shape(x));
  const int64_t top = dilated_extent(filter.shape()[2], window.dilations.height) - 1 - window.pads.top;
  const int64_t left = dilated_extent(filter.shape()[3], window.dilations.width) - 1 - window.pads.left;
  const Pads wanted = {top, left, output.height + window.pads.top - input.height,
                       output.width + window.pads.left - input.width};
  const auto cut = [](int64_t pad) { return std::min<int64_t>(pad, 0); };
  const Pads pads = {top - cut(top), left - cut(left), wanted.bottom - cut(wanted.bottom),
                     wanted.right - cut(wanted.right)};
  if (pads != wanted) {
    x = pad_with_zeros(build, x, {cut(top), cut(left), cut(wanted.bottom), cut(wanted.right)});
  }
  build.set_name(node.name);
  const ConvBias conv = {{.dilations = window.dilations, .pads = pads}, deconv.groups, deconv.activation};
  return build.layer(conv, x, flipped(filter), build.value(node.inputs[kBias]));
}

Replacement reorder_pixel_shuffles(Rewriter& build, const Node& node) {
  const auto* op = node.as<DepthToSpace>();
  if (!op || !op->channels_first) return std::nullopt;
  const int64_t channels = build.shape(node.output)[1];
  const TensorId x = channels == 1 ? node.inputs[0] : build.add(ChannelShuffle{channels}, node.inputs);
  return build.add(DepthToSpace{op->block}, {x});
}

}  // namespace qport::rewrites
