// A quantized tensor becomes a QuantizeLinear, and each of its readers gets a DequantizeLinear. The ports
// hold pixels, or else real values in plain layout, whatever the graph's own do.
#include <algorithm>
#include <utility>

#include "converter/common/stored_settings.h"
#include "exporters/onnx/onnx.h"
#include "exporters/onnx/operators.h"
#include "ir/geometry.h"
#include "ir/pixel_input.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport {
namespace onnx_export {
namespace {

constexpr int64_t kWideAndNarrowCodesOpset = 21;

int64_t lowest_opset(const Graph& graph) {
  int64_t opset = kOldestOpset;
  for (const Node& node : graph.nodes) opset = std::max(opset, opset_needed(node.op));
  for (const Tensor& tensor : graph.tensors) {
    const int bits = info(tensor.type.dtype).bits;
    if (bits == 4 || bits == 16) opset = std::max(opset, kWideAndNarrowCodesOpset);
  }
  return opset;
}

DataType port_type(const TensorType& type) { return type.quantized() ? DataType::F32 : type.dtype; }

// Moves the stored elements. The caller says where a channel axis ends up.
Array transposed(const Array& array, const Shape& split, const Integers& order, const Shape& result,
                 int64_t channel_axis) {
  const Array bare = array.in_layout({}).viewed_as({array.dtype(), split});
  Shape shape;
  for (const int64_t axis : order) shape.push_back(split[axis]);
  TensorType type{array.dtype(), result, array.type().quant};
  if (type.quant.per_channel()) type.quant.axis = channel_axis;
  return reference::evaluate(Transpose{order}, {&bare, 1}, {array.dtype(), shape}).viewed_as(type);
}

// Whether saturating to the type's codes does all that the clamp would.
bool saturation_clamps(const TensorType& type, const Function& clamp) {
  const std::vector<int64_t> ends =
      quantize(Array::floats({2}, {clamp.low, clamp.high}), type.dtype, type.quant).to_integers();
  return ends[0] == info(type.dtype).lowest_code && ends[1] == info(type.dtype).highest_code;
}

class Exporter {
 public:
  explicit Exporter(const Graph& graph)
      : graph_(graph), writer_(lowest_opset(graph)), values_(graph.tensors.size()) {}

  std::string run(const std::string& description) {
    if (!description.empty()) writer_.set_description(description);
    writer_.add_metadata(kStoredSettingsKey, settings_json(graph_.preprocessing, graph_.metadata));
    for (const auto* ports : {&graph_.inputs, &graph_.outputs}) {
      for (const Port& port : *ports) writer_.reserve(port.name);
    }
    for (const Port& port : graph_.inputs) {
      const TensorType& type = graph_.type(port.tensor);
      writer_.set_name(port.name);
      if (is_pixel_port(graph_, port.tensor)) {
        values_[port.tensor] = writer_.input(port.name, type.dtype, type.shape);
      } else {
        store(port.tensor, writer_.input(port.name, port_type(type), type.shape));
      }
    }
    for (const Node& node : graph_.nodes) {
      writer_.set_name(node.name);
      within(describe(node), [&] { store(node.output, computed(node)); });
    }
    for (const Port& port : graph_.outputs) {
      const TensorType& type = graph_.type(port.tensor);
      writer_.set_name(port.name);
      writer_.output(port.name, real(port.tensor), port_type(type), type.shape);
    }
    return writer_.finish(graph_.name);
  }

 private:
  Value convert(const std::string& direction, const Value& x, const TensorType& type) {
    const int64_t channels = quantization_channels(type).size;
    const Shape shape = type.quant.per_channel() ? Shape{channels} : Shape{};
    std::vector<float> steps;
    Integers zero_points;
    for (int64_t channel = 0; channel < channels; ++channel) {
      steps.push_back(type.quant.step(channel));
      zero_points.push_back(type.quant.zero_point(channel));
    }
    std::vector<Attribute> attributes;
    if (type.quant.per_channel()) attributes.push_back({"axis", type.quant.axis});
    return writer_.node(direction,
                        {x, writer_.constant(Array::floats(shape, steps)),
                         writer_.constant(Array::integers({type.dtype, shape}, zero_points))},
                        attributes);
  }

  // ONNX Runtime fuses an operator with the conversions around it, and then fails if they are anything but 8
  // bits with one scale. A Reshape that changes nothing keeps them apart. From opset 21 it also fails when it
  // copies a conversion across a Reshape or Transpose, which a Sum of one operand prevents.
  Value fenced(const Value& x, const TensorType& type) {
    if (writer_.opset() >= kWideAndNarrowCodesOpset) return writer_.node("Sum", {x});
    if (!type.quant.per_channel()) return x;
    return writer_.node("Reshape", {x, writer_.integers(Integers(type.rank(), Reshape::kCopy))});
  }

  void store(TensorId id, const Value& result) {
    const TensorType& type = graph_.type(id);
    values_[id] = type.quantized() ? convert("QuantizeLinear", fenced(result, type), type) : result;
  }

  // A rounding that the graph does not list, since it changes no result.
  Value rounded(const Value& x, const TensorType& type, const Node& node) {
    writer_.set_name(node.name + "/codes");
    const Value codes = convert("QuantizeLinear", fenced(x, type), type);
    writer_.set_name(node.name);
    return fenced(convert("DequantizeLinear", codes, type), type);
  }

  // ONNX Runtime fuses an operator only with a QuantizeLinear that follows it at once. Clamping and rounding
  // commute, so a clamp can come after that.
  Value computed(Node node) {
    const TensorType& result = graph_.type(node.output);
    Function* activation = activation_of(node.op);
    const bool clamp_follows = activation != nullptr && activation->is_clamp() && has_plain_bytes(result);
    const Function clamp = clamp_follows ? std::exchange(*activation, {}) : Function{};
    const Value value = is_layer(node.op) ? layer(node) : other(node);
    if (!clamp_follows || saturation_clamps(result, clamp)) return value;
    return write_function(writer_, clamp, rounded(value, result, node));
  }

  Value weights(const Array& array) {
    const Value stored = writer_.constant(array);
    return array.type().quantized() ? convert("DequantizeLinear", stored, array.type()) : stored;
  }

  Value read(TensorId id, const TensorType& type) {
    if (is_pixel_port(graph_, id)) return writer_.cast(values_[id], DataType::F32);
    if (values_[id].empty()) values_[id] = writer_.constant(*graph_.constant(id));
    return type.quantized() ? fenced(convert("DequantizeLinear", values_[id], type), type) : values_[id];
  }

  Value real(TensorId id) { return read(id, graph_.type(id)); }

  // A layer reads its source without the factors, since its filter has them.
  Value source(const Node& layer) {
    TensorType type = graph_.type(layer.inputs[kSource]);
    type.quant.factors.clear();
    const Value value = read(layer.inputs[kSource], type);
    // ONNX Runtime would itself quantize a float layer between two conversions, with one scale for its
    // filter.
    return !type.quantized() && is_quantized_ ? writer_.node("Sum", {value}) : value;
  }

  Value other(const Node& node) {
    std::vector<Value> operands;
    for (const TensorId input : node.inputs) operands.push_back(real(input));
    return write_operator(writer_, graph_, node, operands);
  }

  // ONNX wants [I, O / groups, KH, KW]. With several inputs and outputs in each of several groups, that has
  // no axis for the output channels' scales, so the codes are dequantized as they are and then moved.
  Value deconvolution_filter(const Array& filter, int64_t groups) {
    const Shape& own = filter.shape();
    const Shape split = {groups, own[0] / groups, own[1], own[2] * own[3]};
    const Integers order = {0, 2, 1, 3};
    const Shape wanted = {own[1] * groups, own[0] / groups, own[2], own[3]};
    const bool is_depthwise = own[0] == groups && own[1] == 1;
    if (groups == 1 || is_depthwise || !filter.type().quant.per_channel()) {
      return weights(transposed(filter, split, order, wanted, groups == 1 ? 1 : 0));
    }
    const Value grouped = writer_.node("Reshape", {weights(filter), writer_.integers(split)});
    return writer_.node("Reshape",
                        {writer_.node("Transpose", {grouped}, {{"perm", order}}), writer_.integers(wanted)});
  }

  // The product with the bias, if `bias` is given.
  Value product(const Node& node, const Array& filter, const Array* bias) {
    std::vector<Value> inputs = {source(node)};
    const Shape& map = graph_.shape(node.inputs[kSource]);
    if (node.as<Dense>() && map.size() != 2) {
      const Shape& own = filter.shape();
      const Array columns = transposed(filter, own, {1, 0}, {own[1], own[0]}, 1);
      // Unfenced, ONNX Runtime would take this for a language model's layer, and round its input to 8 bits.
      return writer_.node("MatMul", {inputs[0], fenced(weights(columns), columns.type())});
    }
    const Deconv* deconv = node.as<Deconv>();
    inputs.push_back(deconv != nullptr ? deconvolution_filter(filter, deconv->groups) : weights(filter));
    if (bias != nullptr) inputs.push_back(weights(*bias));
    if (node.as<Dense>()) return writer_.node("Gemm", inputs, {{"transB", int64_t{1}}});

    const Window& window = deconv != nullptr ? deconv->window : node.as<ConvBias>()->window;
    std::vector<Attribute> attributes =
        window_attributes(window, spatial_size(map), spatial_size(filter.shape()));
    attributes.push_back({"group", layer_groups(node.op)});
    if (deconv == nullptr) return writer_.node("Conv", inputs, attributes);
    attributes.push_back(
        {"output_padding", Integers{deconv->output_padding.height, deconv->output_padding.width}});
    return writer_.node("ConvTranspose", inputs, attributes);
  }

  // Only Gemm, which takes a matrix, has an integer kernel with a bias.
  Value dense_on_rows(const Node& node) {
    const Array& filter = *graph_.constant(node.inputs[kFilter]);
    const TensorType& result = graph_.type(node.output);
    const Value rows = writer_.node("Reshape", {source(node), writer_.integers({-1, filter.shape()[1]})});
    const Value sums = writer_.node("Gemm",
                                    {rounded(rows, graph_.type(node.inputs[kSource]), node), weights(filter),
                                     weights(*graph_.constant(node.inputs[kBias]))},
                                    {{"transB", int64_t{1}}});
    return writer_.node("Reshape", {rounded(sums, result, node), writer_.integers(result.shape)});
  }

  Value layer(const Node& node) {
    const Array& bias = *graph_.constant(node.inputs[kBias]);
    const TensorType& result_type = graph_.type(node.output);
    const bool is_bare =
        bias.type().rank() == 1 && !node.has_residual() && activation_of(node.op)->is_identity();
    if (node.as<Dense>() && result_type.rank() != 2 && is_bare && has_plain_bytes(result_type) &&
        has_plain_bytes(graph_.type(node.inputs[kSource]))) {
      return dense_on_rows(node);
    }
    const bool takes_bias = bias.type().rank() == 1 && (!node.as<Dense>() || result_type.rank() == 2);
    Value result = product(node, *graph_.constant(node.inputs[kFilter]), takes_bias ? &bias : nullptr);
    if (!takes_bias) result = writer_.node("Add", {result, weights(bias)});
    if (node.has_residual()) result = writer_.node("Add", {result, real(node.inputs[kResidual])});
    return write_function(writer_, *activation_of(node.op), result);
  }

  const Graph& graph_;
  const bool is_quantized_ = has_quantized_tensors(graph_);
  Writer writer_;
  std::vector<Value> values_;  // by tensor; for a quantized one, its codes
};

}  // namespace
}  // namespace onnx_export

std::string serialize_onnx(const Graph& graph, const std::string& description) {
  return onnx_export::Exporter(graph).run(description);
}

std::string onnx_name_of_codes(const Node& node) {
  return onnx_export::result_name(node.name, "QuantizeLinear");
}

}  // namespace qport
