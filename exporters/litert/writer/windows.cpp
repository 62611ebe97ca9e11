// Pools, and the padding that windows need.
#include <algorithm>
#include <limits>

#include "exporters/common/axes.h"
#include "exporters/litert/writer/model_builder.h"
#include "ir/geometry.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

// Looks back through a few nodes, which is as far as a ReLU lies from its pool.
bool is_never_negative(const ModelBuilder& model, TensorId id, int depth = 3) {
  const TensorType& type = model.graph().type(id);
  if (type.quantized() && type.quant.zero_point(0) == info(type.dtype).lowest_code) return true;
  const Node* node = model.producer(id);
  if (!node || depth == 0) return false;
  if (const Function* function = final_function(node->op)) return function->is_clamp() && function->low >= 0;
  const bool keeps_signs = is_pool(node->op) || node->as<Concat>() || node->as<Slice>();
  return keeps_signs && std::ranges::all_of(node->inputs, [&](TensorId input) {
           return is_never_negative(model, input, depth - 1);
         });
}

// The NHWC axes that the pool reduces to one cell, if it leaves the others alone.
std::optional<AxisOrder> whole_axes(const Pool& pool, Size2 input) {
  if (pool.window.pads != Pads{}) return std::nullopt;
  const Size2 kernel = pool.kernel;
  if (kernel == input) return AxisOrder{1, 2};
  if (kernel == Size2{input.height, 1} && pool.window.strides.width == 1) return AxisOrder{1};
  if (kernel == Size2{1, input.width} && pool.window.strides.height == 1) return AxisOrder{2};
  return std::nullopt;
}

// Where an 8-bit MEAN keeps a whole map's axes, the built-in kernel rounds the zero points' share apart from
// the sum, and moves every result by up to half a step.
OperandId mean_over(ModelBuilder& model, OperandId x, const AxisOrder& axes, const TensorType& result) {
  const bool keep_dims = axes.size() == 1 || !result.quantized();
  TensorType reduced = result;
  if (!keep_dims) reduced.shape = {result.shape.front(), result.shape.back()};
  const OperandId mean = model.add(Builtin::MEAN, {x, model.integers(axes)}, reduced,
                                   with(schema::ReducerOptionsT{.keep_dims = keep_dims}));
  return model.reshaped(mean, result.shape);
}

// XNNPACK has no AVERAGE_POOL_2D for codes. A filter of ones sums the same cells.
OperandId average_by_filter(ModelBuilder& model, OperandId x, const Pool& pool, const TensorType& result) {
  const int64_t channels = result.shape[3];
  const Quantization share = {1 / static_cast<float>(pool.kernel.height * pool.kernel.width)};
  Array ones({DataType::QS8, {1, pool.kernel.height, pool.kernel.width, channels}, share});
  std::ranges::fill(ones.mutable_values<int8_t>(), 1);
  const Array zeros({DataType::QS32, {channels}, bias_quantization(model.type(x).quant, share)});
  const Size2 strides = pool.window.strides;
  return model.add(Builtin::DEPTHWISE_CONV_2D, {x, model.constant(ones), model.constant(zeros)}, result,
                   with(schema::DepthwiseOptionsT{.padding = schema::Padding::Valid,
                                                  .stride_w = static_cast<int32_t>(strides.width),
                                                  .stride_h = static_cast<int32_t>(strides.height),
                                                  .multiplier = 1}));
}

}  // namespace

std::optional<schema::Padding> padding_for(const Window& window, Size2 input, Size2 kernel) {
  const Pads pads = resolve_pads(window, input, kernel);
  const Size2 output = window_output_size(window, input, kernel);
  const auto gives_the_same = [&](PadRule rule) {
    const Window other = {window.strides, window.dilations, rule};
    const Pads others = resolve_pads(other, input, kernel);
    return others.top == pads.top && others.left == pads.left &&
           window_output_size(other, input, kernel) == output;
  };
  const bool fits_unpadded = dilated_extent(kernel.height, window.dilations.height) <= input.height &&
                             dilated_extent(kernel.width, window.dilations.width) <= input.width;
  if (fits_unpadded && gives_the_same(PadRule::Explicit)) return schema::Padding::Valid;
  return gives_the_same(PadRule::SameUpper) ? std::optional(schema::Padding::Same) : std::nullopt;
}

OperandId write_pad(ModelBuilder& model, OperandId x, const Pad& pad) {
  TensorType result = model.type(x);
  for (size_t axis = 0; axis < result.rank(); ++axis)
    result.shape[axis] += pad.before[axis] + pad.after[axis];
  const OperandId sizes = model.integers(pad_pairs(pad), {std::ssize(pad.before), 2});
  if (pad.mode == PadMode::Reflect)
    return model.add(Builtin::MIRROR_PAD, {x, sizes}, result, with(schema::MirrorPadOptionsT{}));
  if (pad.value == 0) return model.add(Builtin::PAD, {x, sizes}, result);
  return model.add(Builtin::PADV2, {x, sizes, model.scalar(pad.value, result)}, result);
}

OperandId padded(ModelBuilder& model, OperandId x, const Pads& pads, float value) {
  return write_pad(model, x,
                   {{0, pads.top, pads.left, 0}, {0, pads.bottom, pads.right, 0}, PadMode::Constant, value});
}

void write_pool(ModelBuilder& model, const Node& node, const Pool& pool) {
  const Size2 input = spatial_size(model.graph().shape(node.inputs[0]));
  OperandId x = model.operand(node.inputs[0], Order::Nhwc);
  TensorType result = model.stored_type(node.output, Order::Nhwc);
  const bool average = pool.kind == PoolKind::Average;
  const auto define = [&](OperandId pooled) { model.define(node, pooled, Order::Nhwc); };

  if (const std::optional<AxisOrder> axes = whole_axes(pool, input); average && axes)
    return define(mean_over(model, x, *axes, result));
  const std::optional<schema::Padding> padding = padding_for(pool.window, input, pool.kernel);
  if (average && result.dtype == DataType::QS8 && padding == schema::Padding::Valid)
    return define(average_by_filter(model, x, pool, result));
  if (!padding) {
    require(!average, "an average can leave out only the cells that SAME padding adds");
    // Zeros are cheaper, since XNNPACK then pads within the pool.
    const float lowest = is_never_negative(model, node.inputs[0]) ? 0 : std::numeric_limits<float>::lowest();
    x = padded(model, x, pool.window.pads, lowest);
  }
  result.quant = model.type(x).quant;
  define(model.add(average ? Builtin::AVERAGE_POOL_2D : Builtin::MAX_POOL_2D, {x}, result,
                   with(schema::PoolOptionsT{.padding = padding.value_or(schema::Padding::Valid),
                                             .stride_w = static_cast<int32_t>(pool.window.strides.width),
                                             .stride_h = static_cast<int32_t>(pool.window.strides.height),
                                             .kernel_w = static_cast<int32_t>(pool.kernel.width),
                                             .kernel_h = static_cast<int32_t>(pool.kernel.height)})));
}

}  // namespace qport::litert
