// NNAPI's convolutions and pools take less than the IR's.
#include <algorithm>

#include "exporters/common/axes.h"
#include "exporters/nnapi/nnapi.h"
#include "ir/geometry.h"
#include "passes/rewrites/rewrites.h"

namespace qport::nnapi {
namespace {

using rewrites::Replacement;

// Output padding is had by cropping less, so there must be that much to crop.
Replacement simplify_deconv(Rewriter& build, const Deconv& deconv, const Node& node) {
  const Pads& pads = deconv.window.pads;
  const bool crops_enough =
      deconv.output_padding.height <= pads.bottom && deconv.output_padding.width <= pads.right;
  if (deconv.groups == 1 && deconv.window.dilations == Size2{} && crops_enough) return std::nullopt;
  return rewrites::deconv_as_convolution(build, deconv, node);
}

// GROUPED_CONV_2D takes no dilation.
TensorId convolve_each_group(Rewriter& build, const ConvBias& conv, const Node& node) {
  const auto part = [&](const Array& weights, int64_t group) {
    TensorType type = weights.type();
    type.shape[0] /= conv.groups;
    return Array::copy_of(type, weights.bytes().subspan(group * type.bytes(), type.bytes()));
  };
  const Array filter = build.value(node.inputs[kFilter]).value();
  const Array bias = build.value(node.inputs[kBias]).value();
  const int64_t inputs = filter.shape()[1];
  std::vector<TensorId> results;
  for (int64_t group = 0; group < conv.groups; ++group) {
    const TensorId source = build.slice(node.inputs[kSource], 1, group * inputs, (group + 1) * inputs);
    results.push_back(build.layer(ConvBias{conv.window, 1, conv.activation}, source, part(filter, group),
                                  part(bias, group)));
  }
  return build.add(Concat{1}, results);
}

Replacement simplify_conv(Rewriter& build, ConvBias conv, const Node& node) {
  const Shape filter = build.shape(node.inputs[kFilter]);
  const Size2 dilations = conv.window.dilations;
  if (conv.groups > 1 && filter[1] > 1 && dilations != Size2{}) return convolve_each_group(build, conv, node);

  const TensorId source = node.inputs[kSource];
  const Pads pads = resolve_pads(conv.window, spatial_size(build.shape(source)), spatial_size(filter));
  if (pads_fit_window(pads, spatial_size(filter), dilations)) return std::nullopt;
  conv.window = {conv.window.strides, dilations};
  build.set_name(node.name + "/pad");
  const TensorId padded = rewrites::pad_with_zeros(build, source, pads);
  build.set_name(node.name);
  return build.add(conv, {padded, node.inputs[kFilter], node.inputs[kBias]});
}

// The side of the equal cells that leave the most of them, but no more than 16.
int64_t cell_side(int64_t side) {
  constexpr int64_t kMostCells = 16;
  int64_t cell = ceil_div(side, kMostCells);
  while (side % cell != 0) ++cell;
  return cell;
}

}  // namespace

// A mean of equal cells' means, or of the columns' means, is the whole mean.
Replacement split_large_averages(Rewriter& build, const Node& node) {
  const auto* pool = node.as<Pool>();
  const auto* global = node.as<AdaptivePool>();
  if ((!pool || pool->kind != PoolKind::Average) && (!global || global->kind != PoolKind::Average))
    return std::nullopt;
  const auto fits = [](Size2 window) { return window.height * window.width <= kMostAveragedCells; };
  const Size2 window = pool ? pool->kernel : spatial_size(build.shape(node.inputs[0]));
  if (fits(window) || !fits({window.height, 1}) || !fits({1, window.width})) return std::nullopt;

  if (global) {
    Size2 cell = {cell_side(window.height), cell_side(window.width)};
    if (!fits(cell)) cell.width = 1;
    return build.add(*global, {build.add(Pool{PoolKind::Average, cell, {.strides = cell}}, node.inputs)});
  }
  const auto& [strides, dilations, rule, pads] = pool->window;
  const Window down = {.strides = {strides.height, 1}, .pads = {.top = pads.top, .bottom = pads.bottom}};
  const Window across = {.strides = {1, strides.width}, .pads = {.left = pads.left, .right = pads.right}};
  const TensorId columns = build.add(Pool{PoolKind::Average, {window.height, 1}, down}, node.inputs);
  return build.add(Pool{PoolKind::Average, {1, window.width}, across}, {columns});
}

// It runs after unfuse_layers(), so the bias is a list and there is no residual.
Replacement simplify_convolutions(Rewriter& build, const Node& node) {
  if (const auto* deconv = node.as<Deconv>()) return simplify_deconv(build, *deconv, node);
  if (const auto* conv = node.as<ConvBias>()) return simplify_conv(build, *conv, node);
  return std::nullopt;
}

}  // namespace qport::nnapi
