#include <array>
#include <numeric>

#include "converter/common/lowerings.h"
#include "ir/geometry.h"
#include "ir/shape_rules.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

constexpr int64_t kHeightAxis = 2;

TensorId as_feature_map(Importer& build, TensorId x) {
  require(build.rank(x) == 3 || build.rank(x) == 4,
          "an operand has the shape {}, but only 1-D and 2-D maps (rank 3 or 4) are supported",
          build.shape_text(x));
  return build.rank(x) == 3 ? unsqueeze(build, x, {kHeightAxis}) : x;
}

TensorId with_rank_of(Importer& build, TensorId map, TensorId source) {
  return build.rank(source) == 3 ? squeeze(build, map, {kHeightAxis}) : map;
}

TensorId add_layer(Importer& build, const Operator& op, TensorId source, TensorId filter, OptionalId bias) {
  require(build.is_constant(filter) && (!bias || build.is_constant(*bias)),
          "its filter or bias depends on the input's values, but must be a constant");
  const int64_t channels = build.shape(filter)[0];
  if (!bias) bias = build.constant(Array({.shape = {channels}}));
  require(build.type(*bias).elements() == channels,
          "the bias has the shape {}, but the layer has {} channels", build.shape_text(*bias), channels);
  if (build.rank(*bias) != 1) bias = build.reshape(*bias, {channels});
  return build.add(op, {source, filter, *bias});
}

// What each tap of a window reads along one axis, joined along the channels with the first tap first.
TensorId shifted_copies(Importer& build, TensorId x, int64_t axis, int64_t taps, int64_t dilation,
                        int64_t stride) {
  const int64_t starts = build.shape(x)[axis] - dilated_extent(taps, dilation) + 1;
  std::vector<TensorId> copies;
  for (int64_t tap = 0; tap < taps; ++tap) {
    copies.push_back(build.add(Slice{{axis}, {tap * dilation}, {tap * dilation + starts}, {stride}}, {x}));
  }
  return build.add(Concat{1}, copies);
}

// A layer's filter is a constant, so this multiplies the filter with the source's patches (im2col).
TensorId correlation(Importer& build, const ConvBias& op, TensorId source, TensorId filter) {
  const Shape from = build.shape(source);
  const Shape weights = build.shape(filter);
  const Shape to =
      infer_type(op, std::array{build.type(source), build.type(filter), TensorType{.shape = {weights[0]}}})
          .shape;
  const Window& window = op.window;
  const Pads pads = resolve_pads(window, spatial_size(from), spatial_size(weights));
  TensorId patches = build.add(Pad{{0, 0, pads.top, pads.left}, {0, 0, pads.bottom, pads.right}}, {source});
  const Size2 padded = spatial_size(build.shape(patches));
  patches = build.reshape(patches, {from[0] * op.groups, weights[1], padded.height, padded.width});
  patches = shifted_copies(build, patches, 3, weights[3], window.dilations.width, window.strides.width);
  patches = shifted_copies(build, patches, 2, weights[2], window.dilations.height, window.strides.height);
  patches = build.reshape(patches, {from[0], op.groups, Reshape::kRemaining, to[2] * to[3]});
  const TensorId rows = build.reshape(build.transpose(filter, {0, 2, 3, 1}),
                                      {1, op.groups, weights[0] / op.groups, Reshape::kRemaining});
  return build.reshape(build.add(MatMul{}, {rows, patches}), to);
}

}  // namespace

TensorId convolution(Importer& build, const ConvBias& op, TensorId source, TensorId filter, OptionalId bias) {
  require(build.rank(source) == build.rank(filter), "the source {} and the filter {} differ in rank",
          build.shape_text(source), build.shape_text(filter));
  const TensorId map = as_feature_map(build, source);
  filter = as_feature_map(build, filter);
  const bool is_stored = build.is_constant(filter);
  if (is_stored && (!bias || build.is_constant(*bias))) {
    return with_rank_of(build, add_layer(build, op, map, filter, bias), source);
  }
  TensorId result =
      is_stored ? add_layer(build, op, map, filter, std::nullopt) : correlation(build, op, map, filter);
  if (bias) result = build.binary(BinaryKind::Add, result, along_axis(build, *bias, 1, 4));
  return with_rank_of(build, result, source);
}

TensorId deconvolution(Importer& build, const Deconv& op, TensorId source, TensorId filter, OptionalId bias) {
  const TensorId map = as_feature_map(build, source);
  const Shape stored = build.shape(as_feature_map(build, filter));
  require(op.groups > 0 && stored[0] > 0 && stored[0] % op.groups == 0,
          "{} groups do not divide the filter's {} inputs", op.groups, stored[0]);
  const int64_t inputs = stored[0] / op.groups;
  filter = build.reshape(filter, {op.groups, inputs, stored[1], stored[2], stored[3]});
  filter = build.transpose(filter, {0, 2, 1, 3, 4});
  filter = build.reshape(filter, {op.groups * stored[1], inputs, stored[2], stored[3]});
  return with_rank_of(build, add_layer(build, op, map, filter, bias), source);
}

TensorId spatial(Importer& build, const Operator& op, TensorId source) {
  return with_rank_of(build, build.add(op, {as_feature_map(build, source)}), source);
}

TensorId swap_last_axes(Importer& build, TensorId x) {
  require(build.rank(x) >= 2, "{} is not a matrix, so it cannot be transposed", build.shape_text(x));
  std::vector<int64_t> order(build.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return build.transpose(x, order);
}

TensorId dense(Importer& build, TensorId source, TensorId filter, OptionalId bias) {
  return add_layer(build, Dense{}, source, filter, bias);
}

TensorId matmul(Importer& build, TensorId a, TensorId b) {
  require(build.rank(a) > 0 && build.rank(b) > 0, "a matrix product cannot take a scalar");
  if (build.rank(b) == 1) return squeeze(build, matmul(build, a, unsqueeze(build, b, {1})), {-1});
  if (build.rank(a) == 1) return squeeze(build, matmul(build, unsqueeze(build, a, {0}), b), {-2});
  const bool is_weight = build.rank(b) == 2 && build.dtype(b) == DataType::F32 && build.is_constant(b);
  return is_weight ? dense(build, a, swap_last_axes(build, b), std::nullopt) : build.add(MatMul{}, {a, b});
}

}  // namespace qport::lower
