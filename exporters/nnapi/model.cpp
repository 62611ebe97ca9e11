#include "exporters/nnapi/model.h"

#include <algorithm>
#include <array>

#include "support/messages.h"

namespace qport::nnapi {
namespace {

#define NAMED(name) ANEURALNETWORKS_##name, #name
constexpr std::array<OperandKind, 11> kOperandKinds = {{
    {NAMED(FLOAT32), false, 4, DataType::F32},
    {NAMED(INT32), false, 4, DataType::I32},
    {NAMED(UINT32), false, 4, DataType::I32},
    {NAMED(BOOL), false, 1, DataType::I32},
    {NAMED(TENSOR_FLOAT32), true, 4, DataType::F32},
    {NAMED(TENSOR_INT32), true, 4, DataType::I32},
    {NAMED(TENSOR_BOOL8), true, 1, DataType::I32},
    {NAMED(TENSOR_QUANT8_ASYMM), true, 1, DataType::QU8},
    {NAMED(TENSOR_QUANT8_ASYMM_SIGNED), true, 1, DataType::QS8},
    {NAMED(TENSOR_QUANT8_SYMM), true, 1, DataType::QS8},
    {NAMED(TENSOR_QUANT8_SYMM_PER_CHANNEL), true, 1, DataType::QS8},
}};
#undef NAMED

bool holds_truth_values(const Operand& operand) {
  return operand.type == ANEURALNETWORKS_BOOL || operand.type == ANEURALNETWORKS_TENSOR_BOOL8;
}

}  // namespace

const OperandKind& operand_kind(int32_t code) {
  const auto* kind = std::ranges::find(kOperandKinds, code, &OperandKind::code);
  require(kind != kOperandKinds.end(), "operand type {} is not one that qport implements", code);
  return *kind;
}

bool Operand::has_known_shape() const {
  return !operand_kind(type).is_tensor || (!shape.empty() && std::ranges::count(shape, 0) == 0);
}

bool Operand::allows_shape(const Shape& exact) const {
  const auto fits = [](int64_t declared, int64_t size) { return declared == 0 || declared == size; };
  return shape.empty() || std::ranges::equal(shape, exact, fits);
}

size_t Operand::bytes() const { return element_count(shape) * operand_kind(type).element_bytes; }

TensorType Operand::tensor_type() const {
  TensorType result = {operand_kind(type).dtype, shape};
  if (type == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL) {
    result.quant = {.factors = channel_scales, .axis = channel_axis};
  } else if (result.quantized()) {
    result.quant = {.scale = scale, .zero_points = {zero_point}};
  }
  return result;
}

Array raw_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  return Array::borrow({DataType::QU8, {std::ssize(bytes)}}, bytes, std::move(owner));
}

Array decode(const Operand& operand, std::span<const std::byte> bytes) {
  if (!holds_truth_values(operand)) return Array::copy_of(operand.tensor_type(), bytes);
  std::vector<int64_t> truths;
  for (const std::byte byte : bytes) truths.push_back(byte == std::byte{} ? 0 : 1);
  return Array::integers(operand.tensor_type(), truths);
}

Array encode(const Operand& operand, const Array& values) {
  if (holds_truth_values(operand)) {
    return Array::integers({DataType::QU8, {values.elements()}}, values.to_integers());
  }
  return values.viewed_as({DataType::QU8, {std::ssize(values.bytes())}});
}

}  // namespace qport::nnapi
