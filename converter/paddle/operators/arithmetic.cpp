// Arithmetic, comparisons and logic between tensors.
#include <array>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

struct Operands {
  TensorId x;
  TensorId y;
};

// `axis` says where the smaller operand's first axis lies in the other. NumPy's rule aligns the last ones.
TensorId align(Importer& build, TensorId smaller, int64_t axis, int64_t rank) {
  if (axis < 0) axis += rank - build.rank(smaller) + 1;
  require(axis >= 0 && axis <= rank, "its 'axis' lies outside an operand of rank {}", rank);
  Shape shape = build.peek(smaller).shape;
  while (axis + std::ssize(shape) > rank && shape.back() == 1) shape.pop_back();
  require(axis + std::ssize(shape) <= rank, "the operand {} does not fit at axis {} of rank {}",
          to_string(shape), axis, rank);
  shape.resize(rank - axis, 1);
  shape.insert(shape.begin(), axis, 1);
  return shape == build.peek(smaller).shape ? smaller : lower::reshape(build, smaller, shape);
}

Operands operands_of(Call& call) {
  call.require_unset("fuse_activation");
  Importer& build = call.build;
  Operands operands{call.input("X"), call.input("Y")};
  auto& [x, y] = operands;
  if (const int64_t axis = call.integer("axis", -1);
      axis != -1 && build.peek(x).shape != build.peek(y).shape) {
    TensorId& smaller = build.rank(x) < build.rank(y) ? x : y;
    smaller = align(build, smaller, axis, std::max(build.rank(x), build.rank(y)));
  }
  if (build.dtype(x) == build.dtype(y)) return operands;
  const bool real = build.dtype(x) == DataType::F32 || build.dtype(y) == DataType::F32;
  const DataType common = real ? DataType::F32 : DataType::I64;
  return {lower::cast(build, x, common), lower::cast(build, y, common)};
}

template <BinaryKind kind>
Results binary(Call& call) {
  const auto [x, y] = operands_of(call);
  return {call.build.binary(kind, x, y)};
}

template <BinaryKind kind>
Results swapped(Call& call) {
  const auto [x, y] = operands_of(call);
  return {call.build.binary(kind, y, x)};
}

Results floor_divide(Call& call) {
  Importer& build = call.build;
  const auto [x, y] = operands_of(call);
  if (build.dtype(x) == DataType::F32) {
    return {build.unary({FunctionKind::Floor}, build.binary(BinaryKind::Div, x, y))};
  }
  const TensorId multiple = build.binary(BinaryKind::Sub, x, build.binary(BinaryKind::Mod, x, y));
  return {build.binary(BinaryKind::Div, multiple, y)};
}

TensorId is_zero(Call& call, TensorId x) {
  return call.build.binary(BinaryKind::Equal, x, call.scalar(call.build.dtype(x), 0));
}

TensorId truth_of(Call& call, TensorId x) { return is_zero(call, is_zero(call, x)); }

Results not_equal(Call& call) { return {is_zero(call, binary<BinaryKind::Equal>(call).front())}; }
Results logical_not(Call& call) { return {is_zero(call, call.input())}; }

template <BinaryKind kind>
Results logical(Call& call) {
  return {call.build.binary(kind, truth_of(call, call.input("X")), truth_of(call, call.input("Y")))};
}

Results where(Call& call) {
  return {call.build.add(Select{}, {call.input("Condition"), call.input("X"), call.input("Y")})};
}

Results cast(Call& call) {
  const std::optional<StoredType> type = call.element_type("out_dtype dtype");
  require(type.has_value(), "it names no type to cast to");
  if (*type == StoredType::Bool) return {truth_of(call, call.input())};
  return {lower::cast(call.build, call.input(), widened(*type))};
}

Results scale(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input();
  const float factor = call.real("ScaleTensor scale", 1);
  const float bias = call.real("BiasTensor bias", 0);
  const float shift = call.flag("bias_after_scale", true) ? bias : bias * factor;
  const DataType dtype = build.dtype(x);
  if (dtype == DataType::F32) return {lower::affine(build, x, factor, shift)};
  const TensorId product = build.binary(BinaryKind::Mul, x, call.scalar(dtype, factor));
  return {build.binary(BinaryKind::Add, product, call.scalar(dtype, shift))};
}

Results sum(Call& call) {
  const std::vector<TensorId> terms = call.inputs();
  TensorId total = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) total = call.build.binary(BinaryKind::Add, total, terms[i]);
  return {total};
}

constexpr auto kArithmeticRules = std::to_array<OperatorRule>({
    {"cast", "X", cast},
    {"elementwise_add", "X Y", binary<BinaryKind::Add>, "add"},
    {"elementwise_div", "X Y", binary<BinaryKind::Div>, "divide"},
    {"elementwise_floordiv", "X Y", floor_divide, "floor_divide"},
    {"elementwise_max", "X Y", binary<BinaryKind::Max>, "maximum"},
    {"elementwise_min", "X Y", binary<BinaryKind::Min>, "minimum"},
    {"elementwise_mod", "X Y", binary<BinaryKind::Mod>, "remainder"},
    {"elementwise_mul", "X Y", binary<BinaryKind::Mul>, "multiply"},
    {"elementwise_pow", "X Y", binary<BinaryKind::Pow>},
    {"elementwise_sub", "X Y", binary<BinaryKind::Sub>, "subtract"},
    {"equal", "X Y", binary<BinaryKind::Equal>},
    {"greater_equal", "X Y", swapped<BinaryKind::LessOrEqual>},
    {"greater_than", "X Y", swapped<BinaryKind::Less>},
    {"less_equal", "X Y", binary<BinaryKind::LessOrEqual>},
    {"less_than", "X Y", binary<BinaryKind::Less>},
    {"logical_and", "X Y", logical<BinaryKind::Min>},
    {"logical_not", "X", logical_not},
    {"logical_or", "X Y", logical<BinaryKind::Max>},
    {"not_equal", "X Y", not_equal},
    {"scale", "X ScaleTensor BiasTensor", scale},
    {"sum", "X", sum, "add_n"},
    {"where", "Condition X Y", where},
});

}  // namespace

std::span<const OperatorRule> arithmetic_rules() { return kArithmeticRules; }

}  // namespace qport::paddle
