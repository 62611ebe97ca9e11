#include "exporters/litert/writer/model_builder.h"

#include <algorithm>
#include <set>

#include "exporters/common/walks.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

// QUANTIZE shifts a code left in 32 bits, so a larger change of scale would overflow.
constexpr float kLargestRescale = 0x1p15F;

bool rescales_directly(const TensorType& from, const Encoding& to) {
  const auto either_is = [&](DataType dtype) { return from.dtype == dtype || to.dtype == dtype; };
  return from.quant.scale < to.quant.scale * kLargestRescale &&
         !(either_is(DataType::QU8) && either_is(DataType::QS16));
}

}  // namespace

ModelBuilder::ModelBuilder(const Graph& graph) : LayoutAssignment(graph), uses_(graph) {
  for (const Port& port : graph.inputs) {
    const TensorType& type = graph.type(port.tensor);
    within(text("input '{}'", port.name), [&] { require_plain_and_filled(type); });
    model_.inputs.push_back(append({.type = type, .name = port.name}));
    place(port.tensor, model_.inputs.back(), Order::Plain);
  }
}

TensorType ModelBuilder::stored_type(TensorId id, Order order) const {
  TensorType type = graph().type(id);
  type.shape = stored_shape(type.shape, order);
  return type;
}

const Node* ModelBuilder::producer(TensorId id) const {
  const std::optional<size_t> index = uses_.producer(id);
  return index ? &graph().nodes[*index] : nullptr;
}

OperandId ModelBuilder::append(Operand operand) {
  model_.operands.push_back(std::move(operand));
  return model_.operands.size() - 1;
}

OperandId ModelBuilder::constant(const Array& values, std::optional<schema::Type> stored_as) {
  return append({values.type(), values, stored_as, text("{}/constant{}", name_, model_.operands.size())});
}

OperandId ModelBuilder::scalar(float value, const TensorType& like) {
  const Array real = Array::floats({1}, {value});
  if (like.quantized()) return constant(quantize(real, like.dtype, like.quant));
  if (like.dtype == DataType::F32) return constant(real);
  return constant(Array::integers({like.dtype, {1}}, std::vector{truncate_to_integer(value)}));
}

OperandId ModelBuilder::integers(const std::vector<int64_t>& values, const Shape& shape) {
  const auto [entry, is_new] = lists_.try_emplace({values, shape});
  if (is_new) entry->second = constant(as_int32(shape.empty() ? Shape{std::ssize(values)} : shape, values));
  return entry->second;
}

OperandId ModelBuilder::add(Builtin code, std::vector<OperandId> inputs, TensorType result,
                            schema::OptionsUnion options, std::optional<schema::Type> stored_as) {
  std::string name =
      text("{}/{}{}", name_, lower_case(schema::EnumNameBuiltin(code)), model_.operands.size());
  const OperandId output = append({std::move(result), {}, stored_as, std::move(name)});
  writers_[output] = model_.operations.size();
  model_.operations.push_back({code, std::move(inputs), output, std::move(options)});
  return output;
}

OperandId ModelBuilder::ranking(OperandId x, int64_t count) {
  TensorType largest = type(x);
  largest.shape.back() = count;
  const OperandId places =
      add(Builtin::TOPK_V2, {x, constant(as_int32({}, {count}))}, {DataType::I32, largest.shape});
  model_.operations.back().idle_output = append({.type = largest, .name = name_ + "/largest"});
  return places;
}

const Operation* ModelBuilder::operation_of(OperandId x, Builtin code) const {
  const auto found = writers_.find(x);
  if (found == writers_.end()) return nullptr;
  const Operation& operation = model_.operations[found->second];
  return operation.code == code ? &operation : nullptr;
}

OperandId ModelBuilder::write_reshape(OperandId x, const Shape& shape) {
  TensorType result = type(x);
  result.shape = shape;
  // An empty list would look like a tensor that is yet to be computed, so a scalar's shape is only an option.
  std::vector<OperandId> inputs = {x};
  if (!shape.empty()) inputs.push_back(integers(shape));
  return add(Builtin::RESHAPE, inputs, result,
             with(schema::ReshapeOptionsT{.shape = {shape.begin(), shape.end()}}));
}

OperandId ModelBuilder::add_reshape(OperandId x, const Shape& shape) {
  if (const std::optional<Array> value = model_.operands[x].value) return constant(value->reshaped(shape));
  const Operation* earlier = operation_of(x, Builtin::RESHAPE);
  return earlier ? reshaped(earlier->inputs[0], shape) : write_reshape(x, shape);
}

OperandId ModelBuilder::transposed(OperandId x, const AxisOrder& order) {
  TensorType result = type(x);
  const bool moves_nothing = keeps_element_order(result.shape, order);
  result.shape = permuted(result.shape, order);
  if (moves_nothing) return reshaped(x, result.shape);
  if (const Operation* earlier = operation_of(x, Builtin::TRANSPOSE)) {
    return transposed(earlier->inputs[0],
                      permuted(model_.operands[earlier->inputs[1]].value->to_integers(), order));
  }
  return add(Builtin::TRANSPOSE, {x, integers(order)}, result);
}

OperandId ModelBuilder::converted(OperandId x, const Encoding& wanted) {
  const TensorType from = type(x);
  const TensorType to = {wanted.dtype, from.shape, wanted.quant};
  if (same_encoding(from, to)) return x;
  const std::optional<Array> value = model_.operands[x].value;
  if (value && to.quantized()) return constant(quantize(dequantize(*value), to.dtype, to.quant));
  if (!from.quantized() && !to.quantized()) return add(Builtin::CAST, {x}, to);
  if (from.quantized() && to.dtype == DataType::F32) return add(Builtin::DEQUANTIZE, {x}, to);
  const bool direct =
      from.dtype == DataType::F32 || (from.quantized() && to.quantized() && rescales_directly(from, wanted));
  return direct ? add(Builtin::QUANTIZE, {x}, to) : converted(converted(x, {}), wanted);
}

void ModelBuilder::define(const Node& node, OperandId operand, Order order) {
  const Tensor& result = graph().tensors[node.output];
  operand = converted(operand, encoding_of(result.type));
  place(node.output, operand, order);
  Operand& held = model_.operands[operand];
  if (held.provenance || !writers_.contains(operand)) return;
  held.name = node.name + std::string(kResultEnding);
  held.provenance = {result.type.shape, order, result.origin};
}

// Operands that were prepared and then not needed.
void ModelBuilder::drop_unused() {
  std::set<OperandId> used(model_.outputs.begin(), model_.outputs.end());
  used.insert(model_.inputs.begin(), model_.inputs.end());
  for (auto operation = model_.operations.rbegin(); operation != model_.operations.rend(); ++operation) {
    if (!used.contains(operation->output)) continue;
    used.insert(operation->inputs.begin(), operation->inputs.end());
    if (operation->idle_output) used.insert(*operation->idle_output);
  }
  std::erase_if(model_.operations,
                [&](const Operation& operation) { return !used.contains(operation.output); });

  std::vector<OperandId> new_ids(model_.operands.size());
  std::vector<Operand> kept;
  for (const OperandId id : used) {
    new_ids[id] = kept.size();
    kept.push_back(std::move(model_.operands[id]));
  }
  model_.operands = std::move(kept);
  const auto renumber = [&](OperandId& id) { id = new_ids[id]; };
  std::ranges::for_each(model_.inputs, renumber);
  std::ranges::for_each(model_.outputs, renumber);
  for (Operation& operation : model_.operations) {
    std::ranges::for_each(operation.inputs, renumber);
    renumber(operation.output);
    if (operation.idle_output) renumber(*operation.idle_output);
  }
}

Model ModelBuilder::finish() {
  std::set<OperandId> taken;
  for (const Port& port : graph().outputs) {
    set_name(port.name);
    const TensorType& type = graph().type(port.tensor);
    within(text("output '{}'", port.name), [&] { require_plain_and_filled(type); });
    OperandId x = reshaped(values_of(port.tensor), type.shape);
    // An output needs a tensor of its own, to bear its name.
    if (!writers_.contains(x) || taken.contains(x)) x = write_reshape(x, type.shape);
    taken.insert(x);
    model_.operands[x].name = port.name;
    model_.outputs.push_back(x);
  }
  drop_unused();
  return std::move(model_);
}

}  // namespace qport::litert
