#include "exporters/hiai/writer/model_builder.h"

#include <algorithm>
#include <limits>
#include <set>

#include "exporters/common/axes.h"
#include "exporters/common/source_text.h"
#include "exporters/common/walks.h"
#include "exporters/hiai/classes.h"
#include "support/messages.h"

namespace qport::hiai {

Shape stored_shape(const Shape& shape) { return padded_to_rank(device_shape(shape), kDeviceRank); }

std::vector<int64_t> as_list(Size2 size) { return {size.height, size.width}; }
std::vector<int64_t> as_list(const Pads& pads) { return {pads.top, pads.bottom, pads.left, pads.right}; }

ModelBuilder::ModelBuilder(const Graph& graph) : graph_(graph), held_(graph.tensors.size()) {
  for (const Port& port : graph.inputs) {
    const TensorType& type = graph.type(port.tensor);
    within(text("input '{}'", port.name), [&] { require_plain_and_filled(type); });
    set_name(port.name);
    const DataType dtype = type.dtype == DataType::I64 ? DataType::I32 : type.dtype;
    define(port.tensor, append({.type = std::string(kData),
                                .attributes = {{"index", std::ssize(model_.ops)}},
                                .declared = {dtype, stored_shape(type.shape)}}));
  }
  // Pixels are their own codes, and a quantized tensor is held as floats.
  for (const Port& port : graph.inputs) {
    if (!graph.type(port.tensor).quantized()) continue;
    set_name(port.name);
    define(port.tensor, cast(operand(port.tensor), kUint8Code, kFloatCode));
  }
}

void ModelBuilder::set_name(const std::string& name) { name_ = identifier(name); }

// The number makes the name unique. A constant's stays short, since the file repeats it.
Edge ModelBuilder::append(Op op) {
  op.name = text("{}_{}", op.value ? "const" : name_, model_.ops.size());
  const auto leads_from_input = [&](const std::optional<Edge>& edge) {
    return edge && before_layers_[edge->op];
  };
  const bool is_convolution = op.attributes.contains("dilations");
  before_layers_.push_back(op.type == kData ||
                           (!is_convolution && std::ranges::any_of(op.inputs, leads_from_input)));
  model_.ops.push_back(std::move(op));
  return {model_.ops.size() - 1};
}

Edge ModelBuilder::add(std::string_view type, const std::vector<Edge>& inputs, Attributes attributes) {
  Op op = {.type = std::string(type),
           .inputs = {inputs.begin(), inputs.end()},
           .attributes = std::move(attributes)};
  op.inputs.resize(std::max(inputs.size(), input_names(type).size()));
  return append(std::move(op));
}

Edge ModelBuilder::constant(const Array& values) {
  const bool wide = values.dtype() == DataType::I64;
  return append(
      {.type = std::string(kConst), .value = wide ? as_int32(values.shape(), values.to_integers()) : values});
}

Edge ModelBuilder::integers(const std::vector<int64_t>& values, const Shape& shape) {
  return constant(as_int32(shape.empty() ? Shape{std::ssize(values)} : shape, values));
}

Edge ModelBuilder::activate(Edge x, const Function& function) {
  if (function.is_identity()) return x;
  const Function plain =
      function.is_clamp() ? Function::clamp(function.low, function.high) : Function{function.kind};
  if (const std::optional<int64_t> mode = name_for(kActivationModes, plain)) {
    return add("Activation", {x},
               {{"mode", *mode},
                {"coef", function.kind == FunctionKind::Elu ? function.slope : 0},
                {"negative_slope", function.kind == FunctionKind::Leaky ? function.slope : 0}});
  }
  if (function.is_clamp()) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return add("ClipByValue", {x, constant(Array::scalar(std::max(function.low, -kLargest))),
                               constant(Array::scalar(std::min(function.high, kLargest)))});
  }
  const std::optional<std::string_view> type = name_for(kFunctions, function.kind);
  require(type.has_value(), "HiAI has no {}", function_name(function.kind));
  if (function.kind != FunctionKind::Exp) return add(*type, {x});
  return add(*type, {x}, {{"base", -1.0F}, {"scale", 1.0F}, {"shift", 0.0F}});
}

Edge ModelBuilder::cast(Edge x, TypeCode from, TypeCode to) {
  return add("CastT", {x}, {{"src_dtype", from}, {"dst_dtype", to}});
}

Edge ModelBuilder::pad(Edge x, const Pad& pad) {
  const Edge sizes = integers(pad_pairs(pad), {kDeviceRank, 2});
  if (pad.mode == PadMode::Reflect) return add("MirrorPad", {x, sizes}, {{"mode", "REFLECT"}});
  return pad.value == 0 ? add("Pad", {x, sizes})
                        : add("PadV2", {x, sizes, constant(Array::scalar(pad.value))});
}

Edge ModelBuilder::permute(Edge x, const AxisOrder& order) {
  Attributes attributes;
  attributes["order"] = order;
  return add("Permute", {x}, attributes);
}

// BuildIRModel takes a Permute to NCHW behind an input as a sign that the input is NHWC, and transposes it a
// second time. Swapping the two axes of a matrix moves the same elements without giving that sign.
Edge ModelBuilder::to_nchw(Edge x, const Shape& nhwc) {
  if (!before_layers_[x.op]) return permute(x, kToNchw);
  const Edge matrix = reshape(x, {nhwc[0], 1, nhwc[1] * nhwc[2], nhwc[3]});
  return reshape(permute(matrix, {0, 1, 3, 2}), permuted(nhwc, kToNchw));
}

Edge ModelBuilder::concatenate(const std::vector<Edge>& parts, int64_t axis) {
  return add("ConcatD", parts, {{"concat_dim", axis}, {"N", std::ssize(parts)}});
}

Edge ModelBuilder::reshape(Edge x, const Shape& shape) {
  return add("Reshape", {x, integers(shape)}, {{"axis", 0}, {"num_axes", -1}});
}

Value ModelBuilder::value(TensorId id) {
  if (!held_[id]) define(id, operand(id));
  return held_[id].value();
}

Edge ModelBuilder::operand(TensorId id, const Shape& shape) {
  if (const Array* values = graph_.constant(id)) {
    return constant((values->type().quantized() ? dequantize(*values) : *values).reshaped(shape));
  }
  const Value& held = held_[id].value();
  if (held.shape == shape) return held.edge;
  const auto [entry, is_new] = reshapes_.try_emplace({held.edge.op, shape});
  if (is_new) entry->second = reshape(held.edge, shape);
  return entry->second;
}

Model ModelBuilder::finish() {
  std::set<size_t> taken;
  for (const Port& port : graph_.outputs) {
    within(text("output '{}'", port.name), [&] { require_plain_and_filled(graph_.type(port.tensor)); });
    set_name(port.name);
    // An output must be a computed op's, and no other output's.
    Edge edge = operand(port.tensor);
    if (model_.ops[edge.op].inputs.empty() || !taken.insert(edge.op).second) {
      edge = reshape(edge, stored_shape(graph_.shape(port.tensor)));
    }
    model_.outputs.push_back(edge);
  }
  return std::move(model_);
}

}  // namespace qport::hiai
