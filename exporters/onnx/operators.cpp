#include "exporters/onnx/operators.h"

#include <cmath>
#include <numbers>

#include "ir/geometry.h"
#include "support/messages.h"

namespace qport::onnx_export {
namespace {

constexpr int64_t kAllowZeroOpset = 14;
constexpr int64_t kGridSampleOpset = 16;
constexpr int64_t kAxesAsInputOpset = 18;
constexpr int64_t kWrapAndDilationOpset = 19;
constexpr int64_t kGridModesRenamedOpset = 20;

// The names are in the enum's order.
template <class Enum>
std::string name_of(Enum value, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<size_t>(value)];
}

Attribute flag(std::string name, bool value) { return {std::move(name), int64_t{value ? 1 : 0}}; }

Value reduce(Writer& writer, const std::string& type, const Value& x, const Integers& axes,
             bool keep_dims = true) {
  if (type == "ReduceSum" || writer.opset() >= kAxesAsInputOpset) {
    return writer.node(type, {x, writer.integers(axes)}, {flag("keepdims", keep_dims)});
  }
  return writer.node(type, {x}, {{"axes", axes}, flag("keepdims", keep_dims)});
}

Value gelu(Writer& writer, const Value& x, bool by_tanh) {
  const auto times = [&](const Value& value, double factor) {
    return writer.node("Mul", {value, writer.scalar(static_cast<float>(factor))});
  };
  Value gate;
  if (by_tanh) {
    const Value sum = writer.node("Add", {x, times(writer.node("Pow", {x, writer.scalar(3)}), 0.044715)});
    gate = writer.node("Tanh", {times(sum, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    gate = writer.node("Erf", {writer.node("Div", {x, writer.scalar(std::numbers::sqrt2_v<float>)})});
  }
  return times(writer.node("Mul", {x, writer.node("Add", {gate, writer.scalar(1)})}), 0.5);
}

Value clamp(Writer& writer, const Function& function, const Value& x) {
  if (function == Function::relu()) return writer.node("Relu", {x});
  std::vector<Value> inputs = {x, std::isinf(function.low) ? "" : writer.scalar(function.low)};
  if (!std::isinf(function.high)) inputs.push_back(writer.scalar(function.high));
  return writer.node("Clip", inputs);
}

struct OperatorWriter {
  Writer& writer;
  const Graph& graph;
  const Node& node;
  const std::vector<Value>& in;

  const Shape& shape() const { return graph.shape(node.inputs[0]); }
  DataType operand_type() const {
    const TensorType& type = graph.type(node.inputs[0]);
    return type.quantized() ? DataType::F32 : type.dtype;
  }

  // ONNX has most functions only for floats.
  Value apply(const Function& function, const Value& x, DataType dtype) const {
    if (function.is_identity() || dtype == DataType::F32) return write_function(writer, function, x);
    return writer.cast(write_function(writer, function, writer.cast(x, DataType::F32)), dtype);
  }

  Value reshape(const Value& x, const Shape& to) const {
    return writer.node("Reshape", {x, writer.integers(to)});
  }

  Value operator()(const ConvBias&) const { refuse("a layer is written with its weights"); }
  Value operator()(const Deconv&) const { return (*this)(ConvBias{}); }
  Value operator()(const Dense&) const { return (*this)(ConvBias{}); }
  Value operator()(const MatMul&) const { return writer.node("MatMul", in); }

  Value operator()(const Pool& op) const {
    std::vector<Attribute> attributes = window_attributes(op.window, spatial_size(shape()), op.kernel);
    attributes.push_back(flag("ceil_mode", op.ceil_mode && op.window.pad_rule == PadRule::Explicit));
    if (op.kind == PoolKind::Max) return writer.node("MaxPool", in, attributes);
    attributes.push_back(flag("count_include_pad", op.count_padding));
    return writer.node("AveragePool", in, attributes);
  }

  // Windows of unequal sizes are reduced one by one, first the rows and then the columns.
  Value operator()(const AdaptivePool& op) const {
    const bool is_max = op.kind == PoolKind::Max;
    const Size2 map = spatial_size(shape());
    if (op.size == Size2{}) return writer.node(is_max ? "GlobalMaxPool" : "GlobalAveragePool", in);
    if (map.height % op.size.height == 0 && map.width % op.size.width == 0) {
      const Size2 kernel = {map.height / op.size.height, map.width / op.size.width};
      return (*this)(Pool{op.kind, kernel, {.strides = kernel}});
    }
    const PoolSpans spans = pool_spans(op, map);
    Value result = in[0];
    for (const int64_t axis : {2, 3}) {
      std::vector<Value> parts;
      for (const PoolSpan& span : axis == 2 ? spans.rows : spans.columns) {
        const Value cells = slice(result, {{axis}, {span.first}, {span.first + span.count}, {1}});
        parts.push_back(reduce(writer, is_max ? "ReduceMax" : "ReduceMean", cells, {axis}));
      }
      result = writer.node("Concat", parts, {{"axis", axis}});
    }
    return result;
  }

  Value operator()(const Unary& op) const { return apply(op.function, in[0], operand_type()); }

  Value arithmetic(BinaryKind kind) const {
    if (kind == BinaryKind::Mod && operand_type() == DataType::F32) {
      const Value quotient = writer.node("Floor", {writer.node("Div", in)});
      return writer.node("Sub", {in[0], writer.node("Mul", {quotient, in[1]})});
    }
    std::vector<Value> operands = in;
    if (kind == BinaryKind::PRelu && shape() != graph.shape(node.output)) {
      operands[0] = writer.node("Expand", {in[0], writer.integers(graph.shape(node.output))});
    }
    return writer.node(name_of(kind, {"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "PRelu", "Mod",
                                      "Equal", "Less", "LessOrEqual"}),
                       operands);
  }

  Value operator()(const Binary& op) const {
    const Value result = arithmetic(op.kind);
    if (op.compares()) return apply(op.activation, writer.cast(result, DataType::I32), DataType::I32);
    return apply(op.activation, result, operand_type());
  }

  Value operator()(const Select&) const {
    return writer.node("Where", {writer.cast_to_bool(in[0]), in[1], in[2]});
  }

  Value operator()(const Reduce& op) const {
    if (op.axes.empty()) return op.kind == ReduceKind::L2 ? writer.node("Abs", in) : in[0];
    const std::string type = "Reduce" + name_of(op.kind, {"Mean", "Sum", "Max", "Min", "L2", "Prod"});
    return reduce(writer, type, in[0], op.axes, op.keep_dims);
  }

  Value operator()(const ArgMax& op) const {
    return writer.node(
        "ArgMax", in,
        {{"axis", op.axis}, flag("keepdims", op.keep_dims), flag("select_last_index", op.last_of_equals)});
  }

  Value operator()(const TopK& op) const {
    return writer.node_with_results("TopK", 2, {in[0], writer.integers({op.count})},
                                    {{"axis", op.axis}, flag("largest", op.largest)})[1];
  }

  Value operator()(const GridSample& op) const {
    const char* linear = writer.opset() >= kGridModesRenamedOpset ? "linear" : "bilinear";
    return writer.node("GridSample", in,
                       {{"mode", name_of(op.mode, {"nearest", linear})},
                        {"padding_mode", op.repeats_edge ? "border" : "zeros"},
                        flag("align_corners", op.align_corners)});
  }

  // ONNX's operands and its sequence have an axis for the direction.
  Value operator()(const Recurrent& op) const {
    std::vector<Value> inputs = {in[kSequence]};
    for (size_t operand = kSequenceFilter; operand < in.size(); ++operand) {
      if (operand == kFirstState) inputs.emplace_back();  // no sequence lengths
      inputs.push_back(writer.node("Unsqueeze", {in[operand], writer.integers({0})}));
    }
    std::vector<Attribute> attributes = {{"hidden_size", graph.shape(node.output)[2]},
                                         {"direction", op.backwards ? "reverse" : "forward"}};
    if (op.cell == RecurrentCell::Gru) attributes.push_back(flag("linear_before_reset", true));
    const std::string type = name_of(op.cell, {"LSTM", "GRU", "GRU", "RNN"});
    if (op.gives_last_cell) return writer.node_with_results(type, 3, inputs, attributes)[2];
    return writer.node("Squeeze", {writer.node(type, inputs, attributes), writer.integers({1})});
  }

  Value operator()(const Softmax& op) const {
    return writer.node(op.logarithm ? "LogSoftmax" : "Softmax", in, {{"axis", op.axis}});
  }

  Value operator()(const Normalize& op) const {
    Integers axes;
    for (int64_t axis = op.first_axis; axis < std::ssize(shape()); ++axis) axes.push_back(axis);
    const Value centred = writer.node("Sub", {in[0], reduce(writer, "ReduceMean", in[0], axes)});
    const Value variance = reduce(writer, "ReduceMean", writer.node("Mul", {centred, centred}), axes);
    const Value deviation = writer.node("Sqrt", {writer.node("Add", {variance, writer.scalar(op.epsilon)})});
    return writer.node("Div", {centred, deviation});
  }

  Value operator()(const Lrn& op) const {
    return writer.node("LRN", in,
                       {{"size", op.size}, {"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.bias}});
  }

  Value operator()(const Resize& op) const {
    std::vector<Value> inputs = {in[0], "", ""};
    if (op.size) {
      inputs.push_back(writer.integers(graph.shape(node.output)));
    } else {
      inputs.back() = writer.constant(Array::floats({4}, {1, 1, op.height_factor, op.width_factor}));
    }
    const std::string coordinates =
        name_of(op.coordinates,
                {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
    return writer.node("Resize", inputs,
                       {{"mode", name_of(op.mode, {"nearest", "linear"})},
                        {"coordinate_transformation_mode", coordinates},
                        {"nearest_mode",
                         name_of(op.nearest, {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"})}});
  }

  Value operator()(const Reshape& op) const {
    if (!op.literal_zero)
      return reshape(in[0], graph.type(node.output).elements() > 0 ? graph.shape(node.output) : op.shape);
    return writer.node("Reshape", {in[0], writer.integers(op.shape)}, {flag("allowzero", true)});
  }

  Value operator()(const Transpose& op) const {
    return op.order.empty() ? in[0] : writer.node("Transpose", in, {{"perm", op.order}});
  }
  Value operator()(const Concat& op) const { return writer.node("Concat", in, {{"axis", op.axis}}); }

  Value slice(const Value& x, const Slice& op) const {
    return writer.node("Slice", {x, writer.integers(op.starts), writer.integers(op.ends),
                                 writer.integers(op.axes), writer.integers(op.steps)});
  }
  Value operator()(const Slice& op) const { return op.axes.empty() ? in[0] : slice(in[0], op); }

  Value operator()(const Pad& op) const {
    Integers pads = op.before;
    pads.insert(pads.end(), op.after.begin(), op.after.end());
    std::vector<Value> inputs = {in[0], writer.integers(pads)};
    if (op.mode == PadMode::Constant && op.value != 0) {
      const Value value = writer.scalar(op.value);
      inputs.push_back(operand_type() == DataType::F32 ? value : writer.cast(value, operand_type()));
    }
    return writer.node("Pad", inputs, {{"mode", name_of(op.mode, {"constant", "reflect", "edge", "wrap"})}});
  }

  Value operator()(const Gather& op) const { return writer.node("Gather", in, {{"axis", op.axis}}); }
  Value operator()(const Tile& op) const { return writer.node("Tile", {in[0], writer.integers(op.repeats)}); }

  Value operator()(const DepthToSpace& op) const {
    return writer.node("DepthToSpace", in,
                       {{"blocksize", op.block}, {"mode", op.channels_first ? "CRD" : "DCR"}});
  }
  Value operator()(const SpaceToDepth& op) const {
    return writer.node("SpaceToDepth", in, {{"blocksize", op.block}});
  }

  Value operator()(const ChannelShuffle& op) const {
    const AxisSplit split = split_at(shape(), 1);
    const Value grouped = reshape(in[0], {split.outer, op.groups, split.size / op.groups, split.inner});
    return reshape(writer.node("Transpose", {grouped}, {{"perm", Integers{0, 2, 1, 3}}}), shape());
  }

  Value operator()(const Convert&) const {
    const TensorType& result = graph.type(node.output);
    const DataType wanted = result.quantized() ? DataType::F32 : result.dtype;
    return wanted == operand_type() ? in[0] : writer.cast(in[0], wanted);
  }

  // ONNX has only plain tensors.
  Value operator()(const Relayout&) const { return in[0]; }
};

}  // namespace

Value write_operator(Writer& writer, const Graph& graph, const Node& node,
                     const std::vector<Value>& operands) {
  return std::visit(OperatorWriter{writer, graph, node, operands}, node.op);
}

// Functions that came with later opsets are written in pieces, which the runtimes fuse again.
Value write_function(Writer& writer, const Function& function, const Value& x) {
  const auto gated = [&](const Function& gate, const Value& operand) {
    return writer.node("Mul", {x, write_function(writer, gate, operand)});
  };
  switch (function.kind) {
    case FunctionKind::Identity: return x;
    case FunctionKind::Clamp: return clamp(writer, function, x);
    case FunctionKind::HardSwish:
      return gated({.kind = FunctionKind::HardSigmoid, .slope = 1.0F / 6, .offset = 0.5F}, x);
    case FunctionKind::Silu: return gated({FunctionKind::Sigmoid}, x);
    case FunctionKind::Mish: return gated({FunctionKind::Tanh}, writer.node("Softplus", {x}));
    case FunctionKind::Gelu: return gelu(writer, x, /*by_tanh=*/false);
    case FunctionKind::GeluTanh: return gelu(writer, x, /*by_tanh=*/true);
    case FunctionKind::Leaky: return writer.node("LeakyRelu", {x}, {{"alpha", function.slope}});
    case FunctionKind::Elu: return writer.node("Elu", {x}, {{"alpha", function.slope}});
    case FunctionKind::HardSigmoid:
      return writer.node("HardSigmoid", {x}, {{"alpha", function.slope}, {"beta", function.offset}});
    default:
      return writer.node(std::string(function_name(function.kind)), {x});  // the rest have ONNX's names
  }
}

std::vector<Attribute> window_attributes(const Window& window, Size2 input, Size2 kernel) {
  const Pads pads = resolve_pads(window, input, kernel);
  std::vector<Attribute> attributes = {{"kernel_shape", Integers{kernel.height, kernel.width}},
                                       {"strides", Integers{window.strides.height, window.strides.width}},
                                       {"pads", Integers{pads.top, pads.left, pads.bottom, pads.right}}};
  if (window.dilations != Size2{})
    attributes.push_back({"dilations", Integers{window.dilations.height, window.dilations.width}});
  return attributes;
}

int64_t opset_needed(const Operator& op) {
  return std::visit(
      Overloaded{
          [](const Pad& pad) { return pad.mode == PadMode::Wrap ? kWrapAndDilationOpset : kOldestOpset; },
          [](const Pool& pool) {
            return pool.kind == PoolKind::Average && pool.window.dilations != Size2{} ? kWrapAndDilationOpset
                                                                                      : kOldestOpset;
          },
          [](const Reshape& reshape) { return reshape.literal_zero ? kAllowZeroOpset : kOldestOpset; },
          [](const GridSample&) { return kGridSampleOpset; },
          [](const auto&) { return kOldestOpset; },
      },
      op);
}

}  // namespace qport::onnx_export
