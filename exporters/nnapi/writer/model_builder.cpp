#include "exporters/nnapi/writer/model_builder.h"

#include <algorithm>

#include "exporters/common/walks.h"
#include "exporters/nnapi/signatures.h"
#include "exporters/nnapi/validator.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

int32_t operand_code(const TensorType& type) {
  switch (type.dtype) {
    case DataType::F32: return ANEURALNETWORKS_TENSOR_FLOAT32;
    case DataType::I32:
    case DataType::I64: return ANEURALNETWORKS_TENSOR_INT32;
    case DataType::QU8: return ANEURALNETWORKS_TENSOR_QUANT8_ASYMM;
    case DataType::QS8: return ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
    default: refuse("the tensor {} is not one of NNAPI's, whose codes have 8 bits", to_string(type));
  }
}

}  // namespace

Operand operand_for(const TensorType& type, Order order) {
  Operand operand = {operand_code(type), stored_shape(type.shape, order)};
  if (!type.quantized()) return operand;
  require(!type.quant.per_channel(), "the tensor {} has a scale per channel, which only a filter may have",
          to_string(type));
  operand.scale = type.quant.scale;
  operand.zero_point = type.quant.zero_point(0);
  return operand;
}

ModelBuilder::ModelBuilder(const Graph& graph, int api_level)
    : LayoutAssignment(graph), api_level_(api_level) {
  for (const Port& port : graph.inputs) {
    within(text("input '{}'", port.name), [&] { require_plain_and_filled(graph.type(port.tensor)); });
    model_.inputs.push_back(append(operand_for(graph.type(port.tensor))));
    place(port.tensor, model_.inputs.back(), Order::Plain);
  }
}

OperandId ModelBuilder::append(Operand operand) {
  check_operand(operand);
  model_.operands.push_back(std::move(operand));
  may_be_output_.push_back(false);
  return model_.operands.size() - 1;
}

OperandId ModelBuilder::constant(Operand operand, const Array& values) {
  const bool wide = values.dtype() == DataType::I64;
  operand.value = encode(operand, wide ? as_int32(values.shape(), values.to_integers()) : values);
  return append(std::move(operand));
}

OperandId ModelBuilder::setting(int32_t type, const Array& values) {
  std::string key = text("{}{}", type, to_string(values.shape()));
  key.append(reinterpret_cast<const char*>(values.bytes().data()), values.bytes().size());
  const auto [entry, is_new] = settings_.try_emplace(key);
  if (is_new) entry->second = constant({type, values.shape()}, values);
  return entry->second;
}

OperandId ModelBuilder::integer(int64_t value) {
  return setting(ANEURALNETWORKS_INT32, as_int32({}, {value}));
}
OperandId ModelBuilder::real(float value) { return setting(ANEURALNETWORKS_FLOAT32, Array::scalar(value)); }
OperandId ModelBuilder::flag(bool value) {
  return setting(ANEURALNETWORKS_BOOL, as_int32({}, {value ? 1 : 0}));
}

OperandId ModelBuilder::integers(const std::vector<int64_t>& values, const Shape& shape) {
  return setting(ANEURALNETWORKS_TENSOR_INT32,
                 as_int32(shape.empty() ? Shape{std::ssize(values)} : shape, values));
}

OperandId ModelBuilder::add(int32_t code, std::vector<OperandId> inputs, Operand result) {
  return add_with_results(code, std::move(inputs), {std::move(result)}).front();
}

std::vector<OperandId> ModelBuilder::add_with_results(int32_t code, std::vector<OperandId> inputs,
                                                      std::vector<Operand> results) {
  Operation operation = {code, std::move(inputs), {}, name_};
  for (Operand& result : results) {
    result.value.reset();
    operation.outputs.push_back(append(std::move(result)));
  }
  within(signature_of(code).name, [&] {
    check_operation(model_, operation);
    check_api_level(model_, operation, api_level_);
    check_scales(model_, operation);
  });
  model_.operations.push_back(operation);
  for (const OperandId output : operation.outputs) may_be_output_[output] = true;
  return operation.outputs;
}

OperandId ModelBuilder::add_reshape(OperandId x, const Shape& shape) {
  Operand result = model_.operands[x];
  result.shape = shape;
  return add(ANEURALNETWORKS_RESHAPE, {x, integers(shape)}, result);
}

OperandId ModelBuilder::transposed(OperandId x, const AxisOrder& order) {
  Operand result = model_.operands[x];
  result.shape = permuted(result.shape, order);
  return add(ANEURALNETWORKS_TRANSPOSE, {x, integers(order)}, result);
}

void ModelBuilder::define(TensorId id, OperandId operand, Order order) {
  const Operand wanted = operand_for(graph().type(id));
  const Operand& given = model_.operands[operand];
  require(given.type == wanted.type && given.scale == wanted.scale && given.zero_point == wanted.zero_point,
          "its result has scale {} and zero point {}, but must keep its operand's {} and {}", wanted.scale,
          wanted.zero_point, given.scale, given.zero_point);
  place(id, operand, order);
}

void ModelBuilder::define_placeholder(TensorId id) {
  const TensorType& type = graph().type(id);
  const bool has_operand = info(type.dtype).bits == 8 ? !type.quant.per_channel() : !type.quantized();
  place(id, append(has_operand ? operand_for(type) : Operand{.shape = device_shape(type.shape)}),
        Order::Plain);
}

// An output must be an operation's result, and no other output's.
OperandId ModelBuilder::own_output(OperandId x) {
  if (!may_be_output_[x]) x = add(ANEURALNETWORKS_CAST, {x}, model_.operands[x]);
  may_be_output_[x] = false;
  return x;
}

Model ModelBuilder::finish() {
  for (const Port& port : graph().outputs) {
    set_name(port.name);
    within(text("output '{}'", port.name), [&] {
      require_plain_and_filled(graph().type(port.tensor));
      model_.outputs.push_back(own_output(operand(port.tensor, Order::Plain)));
    });
  }
  nnapi::finish(model_);
  return std::move(model_);
}

}  // namespace qport::nnapi
