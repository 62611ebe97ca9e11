// Convolutions, transposed convolutions and dense layers.
#include <algorithm>
#include <cmath>

#include "exporters/litert/writer/model_builder.h"
#include "ir/geometry.h"
#include "ir/recoding.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

// XNNPACK refuses to load a layer in which one step of the sum is 256 steps of the result or more. At this
// many, one step already reaches either end of the codes, so a larger multiplier can be cut down to it.
constexpr float kLargestMultiplier = 255.5F;

// Stored axis i is the filter's axis order[i].
Array stored_filter(const Array& filter, const AxisOrder& order) {
  Layout layout;
  std::ranges::copy(order, layout.order.begin());
  TensorType type = filter.type();
  type.shape = permuted(type.shape, order);
  if (type.quant.per_channel()) type.quant.axis = std::ranges::find(order, 0) - order.begin();
  return filter.in_layout(layout).viewed_as(type);
}

class LayerWriter {
 public:
  LayerWriter(ModelBuilder& model, const Node& node)
      : model_(model),
        node_(node),
        source_(model.graph().type(node.inputs[kSource])),
        result_(model.graph().type(node.output)),
        filter_(*model.graph().constant(node.inputs[kFilter])),
        bias_(*model.graph().constant(node.inputs[kBias])),
        clamp_(*activation_of(node.op)),
        activation_(activation_for(clamp_)) {
    if (!source_.quantized()) return;
    fit_filter_type();
    if (info(result_.dtype).bits == 8) tame_multipliers();
  }

  void convolution(const ConvBias& conv) {
    const Size2 input = spatial_size(source_.shape);
    const Size2 kernel = spatial_size(filter_.shape());
    const std::optional<schema::Padding> padding = padding_for(conv.window, input, kernel);
    OperandId x = model_.operand(node_.inputs[kSource], Order::Nhwc);
    if (!padding) x = padded(model_, x, resolve_pads(conv.window, input, kernel));

    const TensorType result = model_.stored_type(node_.output, Order::Nhwc);
    const auto options = [&]<class Options>(Options window) {
      window.padding = padding.value_or(schema::Padding::Valid);
      window.stride_h = conv.window.strides.height;
      window.stride_w = conv.window.strides.width;
      window.dilation_h = conv.window.dilations.height;
      window.dilation_w = conv.window.dilations.width;
      window.activation = activation_;
      return with(window);
    };
    if (conv.groups == 1 || conv.groups != source_.shape[1]) {
      return finish(model_.add(Builtin::CONV_2D, {x, filter(kFilterOrder), bias()}, result,
                               options(schema::ConvOptionsT{})),
                    Order::Nhwc);
    }
    const auto multiplier = static_cast<int32_t>(filter_.shape()[0] / conv.groups);
    finish(model_.add(Builtin::DEPTHWISE_CONV_2D, {x, filter(kDepthwiseFilterOrder), bias()}, result,
                      options(schema::DepthwiseOptionsT{.multiplier = multiplier})),
           Order::Nhwc);
  }

  // SAME crops as much as a convolution of the result would pad. For other crops, VALID gives all the cells
  // and a slice follows.
  void transposed_convolution(const Deconv& deconv) {
    const Size2 input = spatial_size(source_.shape);
    const Size2 output = spatial_size(result_.shape);
    const Size2 kernel = spatial_size(filter_.shape());
    const Size2 strides = deconv.window.strides;
    const Pads pads = deconv.window.pads;
    require(deconv.groups == 1 && deconv.window.dilations == Size2{},
            "TRANSPOSE_CONV takes no groups and no dilation");
    const Window same = {.strides = strides, .pad_rule = PadRule::SameUpper};
    const Pads crops = resolve_pads(same, output, kernel);
    const bool is_same = pads != Pads{} && window_output_size(same, output, kernel) == input &&
                         crops.top == pads.top && crops.left == pads.left;

    const TensorType wanted = model_.stored_type(node_.output, Order::Nhwc);
    TensorType computed = wanted;
    if (!is_same) {
      computed.shape[1] =
          std::max((input.height - 1) * strides.height + kernel.height, pads.top + output.height);
      computed.shape[2] =
          std::max((input.width - 1) * strides.width + kernel.width, pads.left + output.width);
    }
    // It takes no 4-bit filter.
    if (filter_.dtype() == DataType::QS4)
      filter_ = filter_.viewed_as({DataType::QS8, filter_.shape(), filter_.type().quant});
    OperandId y = model_.add(Builtin::TRANSPOSE_CONV,
                             {model_.integers(computed.shape), filter(kFilterOrder),
                              model_.operand(node_.inputs[kSource], Order::Nhwc), bias()},
                             computed,
                             with(schema::TransposeConvOptionsT{
                                 .padding = is_same ? schema::Padding::Same : schema::Padding::Valid,
                                 .stride_w = static_cast<int32_t>(strides.width),
                                 .stride_h = static_cast<int32_t>(strides.height)}));
    if (computed != wanted)
      y = model_.add(Builtin::SLICE,
                     {y, model_.integers({0, pads.top, pads.left, 0}), model_.integers(wanted.shape)},
                     wanted);
    // The GPU delegate declines the version that has a fused activation.
    model_.define(node_, write_function(model_, y, clamp_, wanted), Order::Nhwc);
  }

  // A scale per channel is new in FULLY_CONNECTED, and the GPU delegate declines it, so such a layer is a 1x1
  // convolution. But XNNPACK takes 4-bit filters only in FULLY_CONNECTED.
  void dense() {
    const int64_t outputs = filter_.shape()[0];
    const int64_t depth = filter_.shape()[1];
    const int64_t rows = source_.elements() / depth;
    const OperandId x = dense_source();
    TensorType result = result_;
    if (filter_.type().quant.per_channel() && filter_.dtype() != DataType::QS4) {
      result.shape = {1, 1, rows, outputs};
      const OperandId weights = model_.constant(filter_.reshaped({outputs, 1, 1, depth}));
      const schema::ConvOptionsT options = {
          .padding = schema::Padding::Valid, .stride_w = 1, .stride_h = 1, .activation = activation_};
      return finish(model_.add(Builtin::CONV_2D, {model_.reshaped(x, {1, 1, rows, depth}), weights, bias()},
                               result, with(options)),
                    Order::Plain);
    }
    // The steps of an unrolled recurrence share their weights.
    const bool as_it_was =
        filter_.bytes().data() == model_.graph().constant(node_.inputs[kFilter])->bytes().data() &&
        !source_.quantized();
    const OperandId weights = as_it_was ? model_.values_of(node_.inputs[kFilter]) : model_.constant(filter_);
    result.shape = {rows, outputs};
    finish(model_.add(Builtin::FULLY_CONNECTED, {model_.reshaped(x, {rows, depth}), weights, bias()}, result,
                      with(schema::FullyConnectedOptionsT{.activation = activation_})),
           Order::Plain);
  }

 private:
  // The old uint8 form has one scale and any zero point; all others have signed filters around zero.
  void fit_filter_type() {
    require(result_.dtype == source_.dtype, "its source is {} and its result {}, but they must have one type",
            info(source_.dtype).name, info(result_.dtype).name);
    const bool old_form = source_.dtype == DataType::QU8;
    if (info(filter_.dtype()).bits == 8)
      filter_ = shifted_to(filter_, old_form ? DataType::QU8 : DataType::QS8);
    const Quantization& quant = filter_.type().quant;
    if (old_form) {
      require(filter_.dtype() == DataType::QU8 && !quant.per_channel(),
              "a uint8 layer needs an 8-bit filter with one scale");
    } else {
      require(std::ranges::all_of(quant.zero_points, [](int32_t zero) { return zero == 0; }),
              "its filter must have zero point 0");
    }
  }

  // This matters where a result was nearly always zero during calibration. No code of the result changes.
  void tame_multipliers() {
    TensorType type = filter_.type();
    const int64_t depth = filter_.elements() / type.shape[0];
    const float largest_step = kLargestMultiplier * result_.quant.scale / source_.quant.scale;
    std::vector<float> steps;
    for (int64_t channel = 0; channel < type.shape[0]; ++channel) steps.push_back(type.quant.step(channel));
    if (std::ranges::max(steps) * source_.quant.scale <= result_.quant.scale) return;

    // The built-in kernels shift the sum left in 32 bits, which a bias far beyond saturation would overflow.
    const std::vector<int64_t> weights = filter_.to_integers();
    std::vector<int64_t> biases = bias_.to_integers();
    for (int64_t channel = 0; channel < type.shape[0]; ++channel) {
      if (steps[channel] * source_.quant.scale <= result_.quant.scale) continue;
      constexpr int64_t kCodes = 256;
      int64_t saturating = kCodes;
      for (int64_t i = 0; i < depth; ++i)
        saturating += kCodes * std::abs(weights[channel * depth + i] - type.quant.zero_point(channel));
      biases[channel] = std::clamp(biases[channel], -saturating, saturating);
    }
    if (std::ranges::max(steps) > largest_step) {
      for (float& step : steps) step = std::min(step, largest_step);
      type.quant.scale = type.quant.per_channel() ? 1 : largest_step;
      if (type.quant.per_channel()) type.quant.factors = steps;
      filter_ = filter_.viewed_as(type);
    }
    bias_ = Array::integers({DataType::QS32, bias_.shape(), bias_quantization(source_.quant, type.quant)},
                            biases);
  }

  // A flattened feature map is read as it lies, in NHWC, through a filter in that order.
  OperandId dense_source() {
    const Graph& graph = model_.graph();
    const Node* flatten = model_.producer(node_.inputs[kSource]);
    if (flatten && flatten->as<Reshape>() && model_.preferred_order(flatten->inputs) == Order::Nhwc) {
      const TensorType& map = graph.type(flatten->inputs[0]);
      const Shape matrix = filter_.shape();
      if (same_encoding(map, source_) && map.elements() / map.shape[0] == matrix[1]) {
        filter_ = stored_filter(filter_.reshaped({matrix[0], map.shape[1], map.shape[2], map.shape[3]}),
                                kFilterOrder)
                      .reshaped(matrix);
        return model_.operand(flatten->inputs[0], Order::Nhwc);
      }
    }
    return model_.values_of(node_.inputs[kSource]);
  }

  OperandId filter(const AxisOrder& order) { return model_.constant(stored_filter(filter_, order)); }
  OperandId bias() {
    return model_.constant(
        bias_, source_.dtype == DataType::QS16 ? std::optional(schema::Type::INT64) : std::nullopt);
  }
  void finish(OperandId y, Order order) {
    model_.define(node_, complete_clamp(model_, y, clamp_, activation_), order);
  }

  ModelBuilder& model_;
  const Node& node_;
  const TensorType& source_;
  const TensorType& result_;
  Array filter_;
  Array bias_;
  Function clamp_;
  schema::Activation activation_;
};

}  // namespace

void write_layer(ModelBuilder& model, const Node& node) {
  LayerWriter writer(model, node);
  if (const auto* conv = node.as<ConvBias>()) return writer.convolution(*conv);
  if (const auto* deconv = node.as<Deconv>()) return writer.transposed_convolution(*deconv);
  writer.dense();
}

}  // namespace qport::litert
