// Functions, clamps and operators of two operands.
#include <algorithm>

#include "exporters/litert/writer/model_builder.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

// A limit that the codes cannot pass anyway needs no operation.
Function binding_part(Function clamp, const TensorType& type) {
  if (!type.quantized()) return clamp;
  const std::vector<int64_t> codes =
      quantize(Array::floats({2}, {clamp.low, clamp.high}), type.dtype, type.quant).to_integers();
  if (codes[0] == info(type.dtype).lowest_code) clamp.low = -kInfinity;
  if (codes[1] == info(type.dtype).highest_code) clamp.high = kInfinity;
  return clamp;
}

OperandId write_clamp(ModelBuilder& model, OperandId x, const Function& clamp, const TensorType& result) {
  const schema::Activation activation = activation_for(clamp);
  const Function binding = binding_part(clamp, result);
  if (activation == schema::Activation::None || (binding.low == -kInfinity && binding.high == kInfinity))
    return complete_clamp(model, model.converted(x, encoding_of(result)), clamp, schema::Activation::None);
  // XNNPACK has no RELU for codes, but it has ADD.
  if (result.quantized())
    return write_binary(model, x, model.scalar(0, model.type(x)), {BinaryKind::Add, clamp}, result);
  const Builtin code = name_for(kClamps, kind_for(kActivations, activation).value()).value();
  return complete_clamp(model, model.add(code, {x}, result), clamp, activation);
}

// What TANH gives for that input.
TensorType signed_unit_type(TensorType type) {
  if (!type.quantized()) return type;
  const DataTypeInfo& codes = info(type.dtype);
  const int32_t half = 1 << (codes.bits - 1);
  type.quant = {1 / static_cast<float>(half), {}, {codes.lowest_code + half}};
  return type;
}

// XNNPACK declines HARD_SWISH on codes, and on x86-64 the built-in kernel took eight times as long as these
// three operations. Their gate has 255 steps, which costs less than a step of the result unless that is very
// fine.
OperandId write_hard_swish(ModelBuilder& model, OperandId x, const TensorType& result) {
  constexpr float kSteps = 255;
  constexpr float kFinestResult = 3 / (2 * kSteps);  // the gate is off by half a step, where x is at most 3
  const TensorType source = model.type(x);
  // Above a step of 1, ADD's operand would be too coarse for the gate.
  if (!result.quantized() || result.quant.scale < kFinestResult || source.quant.scale > 1)
    return model.add(Builtin::HARD_SWISH, {x}, result);
  const auto up_to = [&](float highest) {
    return TensorType{source.dtype, source.shape, {highest / kSteps, {}, {info(source.dtype).lowest_code}}};
  };
  TensorType sixths = source;
  sixths.quant.scale /= 6;
  OperandId gate = write_binary(model, x, model.scalar(1.0F / 6, up_to(1.0F / 6)), {BinaryKind::Mul}, sixths);
  gate = write_binary(model, gate, model.scalar(0.5F, up_to(0.5F)), {BinaryKind::Add}, up_to(1));
  return write_binary(model, x, gate, {BinaryKind::Mul}, result);
}

// The GPU delegate broadcasts between equal ranks, or a constant along the last axis.
OperandId ready_to_broadcast(ModelBuilder& model, OperandId x, size_t rank) {
  const TensorType type = model.type(x);
  const bool is_list = model.is_constant(x) && type.elements() == type.shape.back();
  return model.reshaped(x, is_list ? Shape{type.elements()} : padded_to_rank(type.shape, rank));
}

OperandId tiled(ModelBuilder& model, OperandId x, const Shape& shape) {
  TensorType whole = model.type(x);
  const Shape part = padded_to_rank(whole.shape, shape.size());
  Shape repeats;
  for (size_t axis = 0; axis < shape.size(); ++axis) repeats.push_back(shape[axis] / part[axis]);
  whole.shape = shape;
  return model.add(Builtin::TILE, {model.reshaped(x, part), model.integers(repeats)}, whole);
}

std::optional<schema::OptionsUnion> fusing_options(BinaryKind kind, schema::Activation activation) {
  switch (kind) {
    case BinaryKind::Add:
      return with(schema::AddOptionsT{.activation = activation, .power_of_two_scales = false});
    case BinaryKind::Sub:
      return with(schema::SubOptionsT{.activation = activation, .power_of_two_scales = false});
    case BinaryKind::Mul: return with(schema::MulOptionsT{.activation = activation});
    case BinaryKind::Div: return with(schema::DivOptionsT{.activation = activation});
    default: return std::nullopt;
  }
}

}  // namespace

schema::Activation activation_for(const Function& clamp) {
  return name_for(kActivations, clamp)
      .value_or(clamp.low == 0 ? schema::Activation::Relu : schema::Activation::None);
}

OperandId complete_clamp(ModelBuilder& model, OperandId x, const Function& clamp, schema::Activation fused) {
  const TensorType type = model.type(x);
  const Function done = kind_for(kActivations, fused).value();
  const Function needed = binding_part(clamp, type);
  if (needed.low > done.low) x = model.add(Builtin::MAXIMUM, {x, model.scalar(needed.low, type)}, type);
  if (needed.high < done.high) x = model.add(Builtin::MINIMUM, {x, model.scalar(needed.high, type)}, type);
  return x;
}

TensorType probability_type(TensorType input) {
  if (input.dtype == DataType::QS16) return signed_unit_type(input);
  if (input.quantized()) input.quant = {1.0F / 256, {}, {info(input.dtype).lowest_code}};
  return input;
}

OperandId write_function(ModelBuilder& model, OperandId x, const Function& function,
                         const TensorType& result) {
  if (function.is_clamp()) return write_clamp(model, x, function, result);
  const std::optional<Builtin> code = name_for(kFunctions, function.kind);
  if (!code) refuse("LiteRT has no {}", function_name(function.kind));
  switch (*code) {
    case Builtin::HARD_SWISH: return write_hard_swish(model, x, result);
    case Builtin::LOGISTIC: return model.add(*code, {x}, probability_type(result));
    case Builtin::TANH: return model.add(*code, {x}, signed_unit_type(result));
    case Builtin::LEAKY_RELU:
      return model.add(*code, {x}, result, with(schema::LeakyReluOptionsT{.slope = function.slope}));
    case Builtin::GELU:
      return model.add(*code, {x}, result,
                       with(schema::GeluOptionsT{.approximate = function.kind == FunctionKind::GeluTanh}));
    default: return model.add(*code, {x}, result);
  }
}

OperandId write_binary(ModelBuilder& model, OperandId first, OperandId second, const Binary& op,
                       const TensorType& result) {
  const Builtin code = name_for(kBinaries, op.kind).value();
  std::vector<OperandId> inputs = {ready_to_broadcast(model, first, result.rank()),
                                   ready_to_broadcast(model, second, result.rank())};
  // PRELU broadcasts only its slopes.
  if (code == Builtin::PRELU && model.type(inputs[0]).shape != result.shape)
    inputs[0] = tiled(model, inputs[0], result.shape);
  if (op.compares())
    return model.add(Builtin::CAST, {model.add(code, inputs, result, {}, schema::Type::BOOL)}, result);

  const schema::Activation activation = activation_for(op.activation);
  if (const std::optional<schema::OptionsUnion> options = fusing_options(op.kind, activation))
    return complete_clamp(model, model.add(code, inputs, result, *options), op.activation, activation);
  // These two compare codes, whatever the scales say.
  if (code == Builtin::MAXIMUM || code == Builtin::MINIMUM) {
    for (OperandId& input : inputs) input = model.converted(input, encoding_of(result));
  }
  return write_clamp(model, model.add(code, inputs, result), op.activation, result);
}

}  // namespace qport::litert
