// Layers and pools, and the clamps that end them.
#include <algorithm>

#include "exporters/common/axes.h"
#include "exporters/nnapi/nnapi.h"
#include "exporters/nnapi/operations.h"
#include "exporters/nnapi/writer/model_builder.h"
#include "ir/geometry.h"
#include "ir/recoding.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

void append_window(ModelBuilder& model, std::vector<OperandId>& inputs, const Pads& pads, Size2 strides) {
  for (const int64_t value : {pads.left, pads.right, pads.top, pads.bottom, strides.width, strides.height}) {
    inputs.push_back(model.integer(value));
  }
}

class LayerWriter {
 public:
  LayerWriter(ModelBuilder& model, const Graph& graph, const Node& node)
      : model_(model),
        node_(node),
        source_(graph.type(node.inputs[kSource])),
        result_(graph.type(node.output)),
        filter_(*graph.constant(node.inputs[kFilter])),
        bias_(*graph.constant(node.inputs[kBias])),
        clamp_(*activation_of(node.op)) {}

  void convolution(const ConvBias& conv) {
    const Size2 dilations = conv.window.dilations;
    const Size2 kernel = spatial_size(filter_.shape());
    const Pads pads = resolve_pads(conv.window, spatial_size(source_.shape), kernel);
    require_pads_fit_window(pads, kernel, dilations);
    const bool depthwise = conv.groups > 1 && conv.groups == source_.shape[1];
    const bool grouped = conv.groups > 1 && !depthwise;

    std::vector<OperandId> inputs = operands(model_.operand(node_.inputs[kSource], Order::Nhwc),
                                             depthwise ? kDepthwiseFilterLayout : kFilterLayout);
    append_window(model_, inputs, pads, conv.window.strides);
    if (conv.groups > 1)
      inputs.push_back(model_.integer(grouped ? conv.groups : filter_.shape()[0] / conv.groups));
    inputs.push_back(fuse_code());
    if (grouped || dilations != Size2{}) inputs.push_back(model_.flag(false));
    if (dilations != Size2{}) {
      inputs.insert(inputs.end(), {model_.integer(dilations.width), model_.integer(dilations.height)});
    }
    const int32_t code = grouped ? ANEURALNETWORKS_GROUPED_CONV_2D : ANEURALNETWORKS_CONV_2D;
    finish(depthwise ? ANEURALNETWORKS_DEPTHWISE_CONV_2D : code, inputs,
           stored_shape(result_.shape, Order::Nhwc), Order::Nhwc);
  }

  void transposed_convolution(const Deconv& deconv) {
    Pads pads = deconv.window.pads;
    pads.bottom -= deconv.output_padding.height;
    pads.right -= deconv.output_padding.width;
    require(deconv.groups == 1 && deconv.window.dilations == Size2{} && pads.bottom >= 0 && pads.right >= 0,
            "TRANSPOSE_CONV_2D takes no groups, no dilation, and no more output padding than padding");
    std::vector<OperandId> inputs =
        operands(model_.operand(node_.inputs[kSource], Order::Nhwc), kFilterLayout);
    append_window(model_, inputs, pads, deconv.window.strides);
    inputs.insert(inputs.end(), {fuse_code(), model_.flag(false)});
    finish(ANEURALNETWORKS_TRANSPOSE_CONV_2D, inputs, stored_shape(result_.shape, Order::Nhwc), Order::Nhwc);
  }

  // FULLY_CONNECTED takes one scale for its weights, where a 1x1 convolution takes one per channel.
  void dense() {
    const int64_t outputs = filter_.shape()[0];
    const int64_t depth = filter_.shape()[1];
    const int64_t rows = source_.elements() / depth;
    const bool as_convolution = filter_.type().quant.per_channel();
    if (as_convolution) filter_ = filter_.reshaped({outputs, 1, 1, depth});
    const auto shape = [&](int64_t size) {
      return as_convolution ? Shape{1, rows, 1, size} : Shape{rows, size};
    };

    std::vector<OperandId> inputs =
        operands(model_.reshaped(model_.values_of(node_.inputs[kSource]), shape(depth)), {});
    if (as_convolution) append_window(model_, inputs, {}, {});
    inputs.push_back(fuse_code());
    finish(as_convolution ? ANEURALNETWORKS_CONV_2D : ANEURALNETWORKS_FULLY_CONNECTED, inputs, shape(outputs),
           Order::Plain);
  }

 private:
  OperandId fuse_code() { return model_.integer(fuse_code_for(clamp_)); }

  Operand per_channel_filter(const Layout& layout) const {
    Operand operand = {ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL};
    operand.channel_axis = std::ranges::find(layout.order, 0) - layout.order.begin();
    for (int64_t channel = 0; channel < filter_.shape()[0]; ++channel) {
      const Quantization& quant = filter_.type().quant;
      if (filter_.dtype() != DataType::QS8 || quant.zero_point(channel) != 0) {
        refuse("a filter with a scale per channel must be signed, with zero point 0");
      }
      operand.channel_scales.push_back(quant.step(channel));
    }
    return operand;
  }

  std::vector<OperandId> operands(OperandId source, const Layout& layout) {
    const bool per_channel = filter_.type().quant.per_channel();
    // A filter with one scale must have its source's type.
    const Array filter = per_channel ? filter_ : shifted_to(filter_, source_.dtype);
    Operand weights = per_channel ? per_channel_filter(layout) : operand_for(filter.type());
    weights.shape = layout.plain() ? filter.shape() : qport::stored_shape(filter.shape(), layout);

    Operand bias = {.shape = bias_.shape()};
    if (source_.quantized()) {
      bias.type = ANEURALNETWORKS_TENSOR_INT32;
      bias.scale = source_.quant.scale * weights.scale;
    }
    return {source, model_.constant(weights, filter.in_layout(layout)), model_.constant(bias, bias_)};
  }

  void finish(int32_t code, const std::vector<OperandId>& inputs, const Shape& shape, Order order) {
    Operand result = operand_for(result_);
    result.shape = shape;
    const OperandId computed = model_.add(code, inputs, result);
    model_.define(node_.output, complete_clamp(model_, computed, clamp_, fuse_code_for(clamp_)), order);
  }

  ModelBuilder& model_;
  const Node& node_;
  const TensorType& source_;
  const TensorType& result_;
  Array filter_;
  Array bias_;
  Function clamp_;
};

// A limit that the codes cannot pass anyway needs no operation.
OperandId limit(ModelBuilder& model, int32_t code, OperandId x, float value) {
  const Operand result = model[x];
  Operand bound = result;
  bound.shape = {1};
  const Array stored = reference::evaluate(Convert{}, std::vector{Array::floats({1}, {value})},
                                           bound.tensor_type(), Rounding::FixedPoint);
  const DataTypeInfo& codes = info(stored.dtype());
  const int32_t end = code == ANEURALNETWORKS_MAXIMUM ? codes.lowest_code : codes.highest_code;
  if (codes.quantized && stored.to_integers()[0] == end) return x;
  return model.add(code, {x, model.constant(bound, stored)}, result);
}

}  // namespace

void write_layer(ModelBuilder& model, const Graph& graph, const Node& node) {
  LayerWriter writer(model, graph, node);
  if (const auto* conv = node.as<ConvBias>()) return writer.convolution(*conv);
  if (const auto* deconv = node.as<Deconv>()) return writer.transposed_convolution(*deconv);
  writer.dense();
}

void write_pool(ModelBuilder& model, const Graph& graph, const Node& node, const Pool& pool) {
  std::vector<OperandId> inputs = {model.operand(node.inputs[0], Order::Nhwc)};
  const Operand result = operand_for(graph.type(node.output), Order::Nhwc);
  const bool would_overflow = model.api_level() == kOldestApiLevel && pool.kind == PoolKind::Average &&
                              graph.type(node.output).quantized() &&
                              pool.kernel.height * pool.kernel.width > kMostAveragedCells;
  if (would_overflow)
    inputs[0] = model.add(ANEURALNETWORKS_DEQUANTIZE, inputs, {.shape = model[inputs[0]].shape});
  append_window(model, inputs, pool.window.pads, pool.window.strides);
  inputs.insert(inputs.end(), {model.integer(pool.kernel.width), model.integer(pool.kernel.height),
                               model.integer(ANEURALNETWORKS_FUSED_NONE)});
  const int32_t code =
      pool.kind == PoolKind::Max ? ANEURALNETWORKS_MAX_POOL_2D : ANEURALNETWORKS_AVERAGE_POOL_2D;
  const OperandId pooled = model.add(code, inputs, would_overflow ? Operand{.shape = result.shape} : result);
  model.define(node.output, would_overflow ? model.add(ANEURALNETWORKS_QUANTIZE, {pooled}, result) : pooled,
               Order::Nhwc);
}

int32_t fuse_code_for(const Function& clamp) {
  const auto* exact = std::ranges::find(kFusedClamps, clamp);
  if (exact != kFusedClamps.end()) return static_cast<int32_t>(exact - kFusedClamps.begin());
  return clamp.low == 0 ? ANEURALNETWORKS_FUSED_RELU : ANEURALNETWORKS_FUSED_NONE;
}

OperandId complete_clamp(ModelBuilder& model, OperandId x, const Function& clamp, int32_t fused) {
  if (clamp.low > kFusedClamps[fused].low) x = limit(model, ANEURALNETWORKS_MAXIMUM, x, clamp.low);
  if (clamp.high < kFusedClamps[fused].high) x = limit(model, ANEURALNETWORKS_MINIMUM, x, clamp.high);
  return x;
}

}  // namespace qport::nnapi
