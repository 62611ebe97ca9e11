// QuantizeLinear, DequantizeLinear and the QLinear operators. Each QLinear operator is written as its float
// twin between conversions, just as a QDQ model has it, and the passes make it integer again.
#include "converter/onnx/element_types.h"
#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

using lower::OptionalId;

struct Parameters {
  TensorId scale;
  OptionalId zero_point;
  int64_t axis = 1;
};

// The operands at `index` and after it.
Parameters parameters_at(const OnnxNode& node, size_t index, int64_t axis = 1) {
  return {node.input(index), node.optional_input(index + 1), axis};
}

Encoding read_encoding(Importer& build, TensorId x, const Parameters& parameters, DataType dtype,
                       int32_t usual_zero_point = 0) {
  const std::vector<float> steps = build.known_floats(parameters.scale, "the scale");
  const Integers given = parameters.zero_point
                             ? build.known_integers(*parameters.zero_point, "the zero point")
                             : Integers{usual_zero_point};
  const bool per_channel = steps.size() > 1 || given.size() > 1;
  const int64_t axis = per_channel ? normalize_axis(parameters.axis, build.rank(x)) : 0;
  for (const int64_t count : {std::ssize(steps), std::ssize(given)}) {
    require(count == 1 || (per_channel && count == build.size(x, axis)),
            "it has {} scales or zero points for axis {} of {}", count, axis, build.shape_text(x));
  }
  return lower::linear_encoding(dtype, steps, {given.begin(), given.end()}, axis);
}

// One value for each channel of the quantization, or a scalar, shaped to broadcast over x.
TensorId channel_values(Importer& build, TensorId x, const Quantization& quant,
                        const std::function<float(int64_t)>& value) {
  if (!quant.per_channel()) return build.scalar(value(0));
  std::vector<float> values;
  for (int64_t channel = 0; channel < build.size(x, quant.axis); ++channel) values.push_back(value(channel));
  return lower::along_axis(build, build.constant(Array::floats({std::ssize(values)}, values)), quant.axis,
                           build.rank(x));
}

TensorId steps_of(Importer& build, TensorId x, const Quantization& quant) {
  return channel_values(build, x, quant, [&](int64_t channel) { return quant.step(channel); });
}

TensorId zero_points_of(Importer& build, TensorId x, const Quantization& quant) {
  return channel_values(build, x, quant,
                        [&](int64_t channel) { return static_cast<float>(quant.zero_point(channel)); });
}

// Reads codes under another quantization than the one that made them.
TensorId reinterpret(Importer& build, TensorId codes, const Quantization& wanted) {
  const Quantization own = build.peek(codes).quant;
  const TensorId real = build.convert(codes, {});
  if (own == wanted) return real;
  const TensorId steps = steps_of(build, codes, wanted);
  const TensorId gain = build.binary(BinaryKind::Div, steps, steps_of(build, codes, own));
  const TensorId scaled = build.binary(BinaryKind::Mul, real, gain);
  if (own.zero_points == wanted.zero_points && (own.zero_points.size() <= 1 || own.axis == wanted.axis))
    return scaled;
  const TensorId own_zeros = zero_points_of(build, codes, own);
  const TensorId offset = build.binary(BinaryKind::Sub, own_zeros, zero_points_of(build, codes, wanted));
  return build.binary(BinaryKind::Add, scaled, build.binary(BinaryKind::Mul, offset, steps));
}

// Codes that are held as plain numbers: an 8-bit input of the model, or the result of arithmetic on codes.
TensorId dequantize_numbers(Importer& build, TensorId numbers, const Parameters& parameters) {
  const TensorType zero_type = parameters.zero_point ? build.type(*parameters.zero_point) : TensorType{};
  const Encoding encoding = read_encoding(build, numbers, parameters, zero_type.dtype);
  const auto code_offset = static_cast<float>(zero_type.quant.zero_point(0));
  const TensorId codes = lower::affine(build, lower::cast(build, numbers, DataType::F32), 1, code_offset);
  const TensorId centred = build.binary(BinaryKind::Sub, codes, zero_points_of(build, codes, encoding.quant));
  const TensorId real = build.binary(BinaryKind::Mul, centred, steps_of(build, codes, encoding.quant));
  return zero_type.quantized() ? lower::fake_quantize(build, real, encoding) : real;
}

TensorId dequantized(Importer& build, TensorId x, const Parameters& parameters) {
  const TensorType type = build.peek(x);
  const std::optional<Array> stored = build.value(x);
  if (stored && (type.quantized() || type.dtype == DataType::I32)) {
    const DataType dtype = type.quantized() ? type.dtype : DataType::QS32;
    // A bare unsigned 16-bit constant has its offset as its zero point.
    const int32_t usual_zero_point = dtype == DataType::QS16 ? type.quant.zero_point(0) : 0;
    const Encoding encoding = read_encoding(build, x, parameters, dtype, usual_zero_point);
    return lower::dequantized_constant(build, stored->viewed_as({dtype, type.shape}), encoding);
  }
  if (!type.quantized()) return dequantize_numbers(build, x, parameters);
  return reinterpret(build, x, read_encoding(build, x, parameters, type.dtype).quant);
}

TensorId quantized(Importer& build, TensorId x, const Parameters& parameters,
                   DataType usual = DataType::QU8) {
  const DataType dtype = parameters.zero_point ? build.dtype(*parameters.zero_point) : usual;
  require(is_quantized(dtype), "the zero point is {}, but must be an integer of 4, 8 or 16 bits",
          info(dtype).name);
  return build.convert(lower::cast(build, x, DataType::F32), read_encoding(build, x, parameters, dtype));
}

TensorId quantize_linear(OnnxNode& node) {
  node.ignore({"saturate", "precision"});  // for 8-bit floats, and for a division in fewer bits than ours
  node.expect("block_size", 0);
  const Parameters parameters = parameters_at(node, 1, node.integer("axis", 1));
  const int64_t number = node.integer("output_dtype", 0);
  if (number == 0 || parameters.zero_point) return quantized(node.build, node.input(), parameters);
  const ElementType& element = element_type(number);
  require(element.codes && element.code_offset == 0, "output_dtype={} needs a zero point", element.name);
  return quantized(node.build, node.input(), parameters, *element.codes);
}

TensorId dequantize_linear(OnnxNode& node) {
  node.ignore({"output_dtype"});  // always a float
  node.expect("block_size", 0);
  return dequantized(node.build, node.input(), parameters_at(node, 1, node.integer("axis", 1)));
}

// The real values of the operand at `index`, which its scale and zero point follow.
TensorId real_operand(OnnxNode& node, size_t index, int64_t axis = 1) {
  return dequantized(node.build, node.input(index), parameters_at(node, index + 1, axis));
}

// A QLinear operator's bias has the scale of the products.
OptionalId real_bias(OnnxNode& node, size_t index, float gain = 1) {
  const OptionalId bias = node.optional_input(index);
  if (!bias) return std::nullopt;
  const TensorId scale = node.build.binary(BinaryKind::Mul, node.input(1), node.input(4));
  return dequantized(node.build, *bias, {lower::affine(node.build, scale, gain, 0), std::nullopt, -1});
}

// Runs the float operator on the operands, and quantizes with the parameters at `result_index`, if any.
TensorId run_as(OnnxNode& node, std::string_view type, std::vector<OptionalId> operands, size_t result_index,
                size_t first_codes = 0) {
  const bool float_result = !node.optional_input(result_index);
  const Parameters parameters = float_result ? Parameters{} : parameters_at(node, result_index);
  const DataType usual = node.build.dtype(node.input(first_codes));
  node.operands = std::move(operands);
  const TensorId result = lowering_of(type)(node);
  return float_result ? result : quantized(node.build, result, parameters, usual);
}

TensorId qlinear_conv(OnnxNode& node) {
  return run_as(node, "Conv", {real_operand(node, 0), real_operand(node, 3, 0), real_bias(node, 8)}, 6);
}

TensorId qlinear_matmul(OnnxNode& node) {
  return run_as(node, "MatMul", {real_operand(node, 0, -2), real_operand(node, 3, -1)}, 6);
}

TensorId qgemm(OnnxNode& node) {
  const OptionalId bias = real_bias(node, 6, node.real("alpha", 1));
  return run_as(node, "Gemm",
                {real_operand(node, 0), real_operand(node, 3, node.flag("transB") ? 0 : 1), bias}, 7);
}

TensorId qlinear_add(OnnxNode& node) {
  return run_as(node, "Add", {real_operand(node, 0), real_operand(node, 3)}, 6);
}
TensorId qlinear_mul(OnnxNode& node) {
  return run_as(node, "Mul", {real_operand(node, 0), real_operand(node, 3)}, 6);
}

TensorId qlinear_where(OnnxNode& node) {
  return run_as(node, "Where", {node.input(0), real_operand(node, 1), real_operand(node, 4)}, 7, 1);
}

TensorId qlinear_concat(OnnxNode& node) {
  constexpr size_t kFirstPart = 2;
  std::vector<OptionalId> parts;
  for (size_t index = kFirstPart; index < node.operands.size(); index += 3)
    parts.emplace_back(real_operand(node, index));
  return run_as(node, "Concat", parts, 0, kFirstPart);
}

TensorId of_one_operand(OnnxNode& node, std::string_view type) {
  return run_as(node, type, {real_operand(node, 0)}, 3);
}

TensorId pooled(OnnxNode& node, std::string_view type) {
  if (!node.flag("channels_last")) return of_one_operand(node, type);
  const TensorId source = node.build.transpose(real_operand(node, 0), {0, 3, 1, 2});
  const TensorId codes = run_as(node, type, {source}, 3);
  return node.build.transpose(codes, {0, 2, 3, 1});
}

constexpr OperatorEntry kQuantizedOperators[] = {
    {"DequantizeLinear", dequantize_linear, OnCodes::Knows},
    {"QLinearConv", qlinear_conv, OnCodes::Knows},
    {"QLinearMatMul", qlinear_matmul, OnCodes::Knows},
    {"QuantizeLinear", quantize_linear, OnCodes::Knows},
    {"com.microsoft.DequantizeLinear", dequantize_linear, OnCodes::Knows},
    {"com.microsoft.QGemm", qgemm, OnCodes::Knows},
    {"com.microsoft.QLinearAdd", qlinear_add, OnCodes::Knows},
    {"com.microsoft.QLinearAveragePool", [](OnnxNode& node) { return pooled(node, "AveragePool"); },
     OnCodes::Knows},
    {"com.microsoft.QLinearConcat", qlinear_concat, OnCodes::Knows},
    {"com.microsoft.QLinearGlobalAveragePool",
     [](OnnxNode& node) { return pooled(node, "GlobalAveragePool"); }, OnCodes::Knows},
    {"com.microsoft.QLinearLeakyRelu", [](OnnxNode& node) { return of_one_operand(node, "LeakyRelu"); },
     OnCodes::Knows},
    {"com.microsoft.QLinearMul", qlinear_mul, OnCodes::Knows},
    {"com.microsoft.QLinearSigmoid", [](OnnxNode& node) { return of_one_operand(node, "Sigmoid"); },
     OnCodes::Knows},
    {"com.microsoft.QLinearSoftmax", [](OnnxNode& node) { return of_one_operand(node, "Softmax"); },
     OnCodes::Knows},
    {"com.microsoft.QLinearWhere", qlinear_where, OnCodes::Knows},
    {"com.microsoft.QuantizeLinear", quantize_linear, OnCodes::Knows},
};

}  // namespace

std::span<const OperatorEntry> quantized_operators() { return kQuantizedOperators; }

TensorId codes_as_numbers(Importer& build, TensorId codes) {
  const TensorType type = build.peek(codes);
  const bool is_bare_constant = build.value(codes) && type.quant.scale == 1 && !type.quant.per_channel();
  if (is_bare_constant && type.dtype == DataType::QS16) return build.convert(codes, {});
  require(type.dtype != DataType::QS16, "arithmetic on 16-bit codes is not supported; dequantize them first");
  return reinterpret(build, codes, {});
}

}  // namespace qport::onnx_import
