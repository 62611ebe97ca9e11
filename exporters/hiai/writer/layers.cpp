#include "exporters/hiai/classes.h"
#include "exporters/hiai/filters.h"
#include "exporters/hiai/writer/model_builder.h"
#include "ir/geometry.h"
#include "support/messages.h"

namespace qport::hiai {
namespace {

// With fewer groups than this, or with dilation, NPUs have refused a depthwise layer given as a Convolution.
constexpr int64_t kFewestDepthwiseGroups = 5;

Attributes window_attributes(const Window& window, const Pads& pads, const char* pad_mode) {
  return {{"strides", as_list(window.strides)},
          {"dilations", as_list(window.dilations)},
          {"pads", as_list(pads)},
          {"pad_mode", pad_mode},
          {"data_format", "NCHW"}};
}

class LayerWriter {
 public:
  LayerWriter(ModelBuilder& model, const Graph& graph, const Node& node)
      : model_(model),
        source_id_(node.inputs[kSource]),
        source_(graph.type(source_id_)),
        result_(graph.type(node.output)),
        filter_(*graph.constant(node.inputs[kFilter])),
        bias_(*graph.constant(node.inputs[kBias])) {
    require(!source_.quantized() || (source_.dtype == DataType::QU8 && !source_.quant.per_channel() &&
                                     filter_.dtype() == DataType::QS8 && !result_.quantized()),
            "an integer layer takes QU8 with one scale and a QS8 filter, and gives F32");
  }

  Value convolution(const ConvBias& conv) {
    const Pads pads = resolve_pads(conv.window, spatial_size(source_.shape), spatial_size(filter_.shape()));
    const bool depthwise = conv.groups == source_.shape[1] && (conv.groups > 1 || filter_.shape()[0] == 1);
    const bool ordinary_will_do =
        conv.window.dilations == Size2{} && (conv.groups == 1 || conv.groups >= kFewestDepthwiseGroups);
    Edge x = model_.operand(source_id_);
    if (!depthwise || ordinary_will_do) return {convolve(x, conv, pads), result_.shape};

    // ConvolutionDepthwise gives a wrong shape, and no error, for pads of its own.
    if (pads != Pads{}) x = model_.pad(x, {{0, 0, pads.top, pads.left}, {0, 0, pads.bottom, pads.right}});
    x = repeat_channels(x, filter_.shape()[0] / conv.groups);
    return {add("ConvolutionDepthwise", x, "filter", window_attributes(conv.window, {}, "VALID")),
            result_.shape};
  }

  Value transposed_convolution(const Deconv& deconv) {
    require(!source_.quantized(), "HiAI's ConvTranspose has no integer form");
    Attributes attributes = window_attributes(deconv.window, deconv.window.pads, "SPECIFIC");
    attributes.insert({{"groups", deconv.groups}, {"offset_x", 0}});
    const std::vector inputs = {model_.integers(result_.shape),
                                model_.constant(swap_channel_axes(filter_, deconv.groups)),
                                model_.operand(source_id_), model_.constant(bias_)};
    return {model_.add("ConvTranspose", inputs, attributes), result_.shape};
  }

  // QuantizedFullyConnection takes one scale for its weights, where a 1x1 convolution takes one per channel.
  Value dense() {
    const int64_t outputs = filter_.shape()[0];
    const int64_t depth = filter_.shape()[1];
    const int64_t rows = source_.elements() / depth;
    filter_ = filter_.reshaped({outputs, depth, 1, 1});
    const Edge x = model_.operand(source_id_, {rows, depth, 1, 1});
    const Shape shape = {rows, outputs, 1, 1};
    if (filter_.type().quant.per_channel()) return {convolve(x, {}, {}), shape};
    return {add("FullyConnection", x, "w", {{"num_output", outputs}, {"transpose", false}, {"axis", 1}}),
            shape};
  }

 private:
  Edge convolve(Edge x, const ConvBias& conv, const Pads& pads) {
    Attributes attributes = window_attributes(conv.window, pads, "SPECIFIC");
    attributes["groups"] = conv.groups;
    return add("Convolution", x, "filter", attributes);
  }

  // With a multiplier, the DDK's CPU backend takes ConvolutionDepthwise's filters in another order than its
  // Convolution does, and what an NPU does is unknown. Repeating each channel leaves no multiplier.
  Edge repeat_channels(Edge x, int64_t times) {
    if (times == 1) return x;
    return model_.add("ShuffleChannel", {model_.concatenate(std::vector(times, x), 1)}, {{"group", times}});
  }

  std::vector<float> filter_scales(size_t count) const {
    const Quantization& quant = filter_.type().quant;
    std::vector<float> scales;
    for (int64_t channel = 0; scales.size() < count; ++channel) {
      if (quant.zero_point(channel) != 0) refuse("its filter has a zero point, but HiAI's have none");
      scales.push_back(quant.step(channel));
    }
    return scales;
  }

  // `weights` is the class's name for its filter.
  Edge add(const std::string& type, Edge x, const std::string& weights, Attributes attributes) {
    if (!source_.quantized()) {
      attributes["offset_x"] = 0;
      return model_.add(type, {x, model_.constant(filter_), model_.constant(bias_)}, attributes);
    }
    attributes.insert({{"x_quant_type", kLinear8Bit},
                       {"x_quant_scale", source_.quant.scale},
                       {"x_quant_offset", source_.quant.zero_point(0)},
                       {weights + "_quant_type", kLinear8Bit},
                       {weights + "_quant_scales", filter_scales(weights == "w" ? 1 : filter_.shape()[0])}});
    return model_.add("Quantized" + type,
                      {x, model_.constant(filter_.viewed_as({DataType::QS8, filter_.shape()})),
                       model_.constant(bias_.viewed_as({DataType::I32, bias_.shape()}))},
                      attributes);
  }

  ModelBuilder& model_;
  TensorId source_id_;
  const TensorType& source_;
  const TensorType& result_;
  Array filter_;
  Array bias_;
};

Value write_product(LayerWriter writer, const Node& node) {
  if (const auto* conv = node.as<ConvBias>()) return writer.convolution(*conv);
  if (const auto* deconv = node.as<Deconv>()) return writer.transposed_convolution(*deconv);
  return writer.dense();
}

}  // namespace

void write_layer(ModelBuilder& model, const Graph& graph, const Node& node) {
  const Value product = write_product({model, graph, node}, node);
  model.define(node.output, {model.activate(product.edge, *activation_of(node.op)), product.shape});
}

}  // namespace qport::hiai
