#include <algorithm>
#include <numeric>
#include <utility>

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

// A negative pad cuts cells off the source first.
TensorId convolve(Builder& build, ConvBias conv, TensorId x, Array filter, std::optional<Array> bias = {}) {
  const auto cut = [](int64_t& pad) { return std::exchange(pad, std::max<int64_t>(pad, 0)) - pad; };
  Pads& pads = conv.window.pads;
  const Pads cuts = {cut(pads.top), cut(pads.left), cut(pads.bottom), cut(pads.right)};
  if (cuts != Pads{}) {
    const auto end = [](int64_t from_end) { return from_end < 0 ? from_end : INT64_MAX; };
    x = build.add(Slice{{2, 3}, {-cuts.top, -cuts.left}, {end(cuts.bottom), end(cuts.right)}, {1, 1}}, {x});
  }
  return build.layer(conv, x, std::move(filter), std::move(bias));
}

// The layer's sum over some rows and columns of its filter.
TensorId partial_sum(Builder& build, const Node& layer, SliceRange rows, SliceRange columns,
                     std::optional<Array> bias = {}) {
  const Array whole = build.value(layer.inputs[kFilter]).value();
  const auto [height, width] = spatial_size(whole.shape());
  const auto tap = [](SliceRange range, int64_t i) { return range.start + i * range.step; };
  std::vector<float> taps;
  for (int64_t c = 0; c < whole.shape()[0]; ++c) {
    for (int64_t y = 0; y < rows.count; ++y) {
      for (int64_t x = 0; x < columns.count; ++x)
        taps.push_back(whole.values<float>()[(c * height + tap(rows, y)) * width + tap(columns, x)]);
    }
  }
  const ConvBias& conv = *layer.as<ConvBias>();
  const Size2 apart = conv.window.dilations;
  Pads pads = resolve_pads(conv.window, spatial_size(build.shape(layer.inputs[kSource])), {height, width});
  pads.top -= rows.start * apart.height;
  pads.left -= columns.start * apart.width;
  pads.bottom -= (height - 1 - tap(rows, rows.count - 1)) * apart.height;
  pads.right -= (width - 1 - tap(columns, columns.count - 1)) * apart.width;
  const Window window = {.strides = conv.window.strides,
                         .dilations = {apart.height * rows.step, apart.width * columns.step},
                         .pads = pads};
  return convolve(build, {window, conv.groups}, layer.inputs[kSource],
                  Array::floats({conv.groups, 1, rows.count, columns.count}, taps), std::move(bias));
}

}  // namespace

TensorId deconv_as_convolution(Rewriter& build, const Deconv& deconv, const Node& node) {
  const Array filter = build.value(node.inputs[kFilter]).value();
  const Size2 output = spatial_size(build.shape(node.output));
  const Window& window = deconv.window;
  build.set_name(node.name + "/spread");
  const TensorId x = spread_out(build, node.inputs[kSource], window.strides);

  const Size2 input = spatial_size(build.shape(x));
  const int64_t top = dilated_extent(filter.shape()[2], window.dilations.height) - 1 - window.pads.top;
  const int64_t left = dilated_extent(filter.shape()[3], window.dilations.width) - 1 - window.pads.left;
  const Pads pads = {top, left, output.height + window.pads.top - input.height,
                     output.width + window.pads.left - input.width};
  build.set_name(node.name);
  const ConvBias conv = {{.dilations = window.dilations, .pads = pads}, deconv.groups, deconv.activation};
  return convolve(build, conv, x, flipped(filter), build.value(node.inputs[kBias]));
}

// A filter's middle holds most of its weight. So that stays in one piece, and two opposite edges at a time
// are peeled off it: their sums are small, and rounding them costs little.
Rule peel_depthwise_filters(std::optional<int64_t> most_taps) {
  return [most_taps](Rewriter& build, const Node& node) -> Replacement {
    const auto* conv = node.as<ConvBias>();
    if (!most_taps || !conv || conv->groups == 1) return std::nullopt;
    const Shape filter = build.shape(node.inputs[kFilter]);
    SliceRange rows = {0, filter[2], 1};
    SliceRange columns = {0, filter[3], 1};
    const auto is_too_large = [&] { return rows.count * columns.count > most_taps; };
    const bool edges_fit = 2 * std::min(rows.count, columns.count) <= most_taps;
    if (filter[0] != conv->groups || filter[1] != 1 || !is_too_large() || !edges_fit ||
        spatial_size(build.shape(node.output)) == Size2{})
      return std::nullopt;

    const auto peel = [](SliceRange& taps) {
      const SliceRange ends = {taps.start, 2, taps.count - 1};
      taps = {taps.start + 1, taps.count - 2, 1};
      return ends;
    };
    build.set_name(node.name + "/edges");
    std::optional<TensorId> edges;
    while (is_too_large()) {
      const TensorId more = rows.count >= columns.count ? partial_sum(build, node, peel(rows), columns)
                                                        : partial_sum(build, node, rows, peel(columns));
      edges = edges ? build.binary(BinaryKind::Add, *edges, more) : more;
    }
    build.set_name(node.name);
    const TensorId middle = partial_sum(build, node, rows, columns, build.value(node.inputs[kBias]));
    return build.add(Binary{BinaryKind::Add, conv->activation}, {middle, edges.value()});
  };
}

Replacement reorder_pixel_shuffles(Rewriter& build, const Node& node) {
  const auto* op = node.as<DepthToSpace>();
  if (!op || !op->channels_first) return std::nullopt;
  const int64_t channels = build.shape(node.output)[1];
  const TensorId x = channels == 1 ? node.inputs[0] : build.add(ChannelShuffle{channels}, node.inputs);
  return build.add(DepthToSpace{op->block}, {x});
}

}  // namespace qport::rewrites
