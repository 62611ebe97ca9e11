// Functions of one value, of two, and the choice between two.
#include <algorithm>
#include <cmath>

#include "runtime/functions.h"
#include "runtime/reference/parts.h"
#include "runtime/reference/reference.h"
#include "runtime/reference/requantization.h"
#include "support/messages.h"

namespace qport::reference {
namespace {

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// In double precision, so that libm's last bit never reaches the float result.
double precisely(const Function& function, double x) {
  using enum FunctionKind;
  switch (function.kind) {
    case Clamp: return std::min<double>(std::max<double>(x, function.low), function.high);
    case HardSigmoid: return std::clamp(x * function.slope + function.offset, 0.0, 1.0);
    case Elu: return x < 0 ? function.slope * std::expm1(x) : x;
    case Mish: return x * std::tanh(softplus(x));
    case Softplus: return softplus(x);
    case Tanh: return std::tanh(x);
    case Abs: return std::abs(x);
    case Neg: return -x;
    case Exp: return std::exp(x);
    case Log: return std::log(x);
    case Sqrt: return std::sqrt(x);
    case Reciprocal: return 1 / x;
    case Erf: return std::erf(x);
    case Floor: return std::floor(x);
    case Ceil: return std::ceil(x);
    case Round: return std::nearbyint(x);
    case Sign: return x == 0 ? 0 : std::copysign(1, x);
    case Sin: return std::sin(x);
    case Cos: return std::cos(x);
    default: return activate(function, static_cast<float>(x));
  }
}

template <class T>
bool compare(BinaryKind kind, T a, T b) {
  if (kind == BinaryKind::Equal) return a == b;
  return kind == BinaryKind::Less ? a < b : a <= b;
}

template <class T>
T with_sign_of(T divisor, T remainder) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

float combine(BinaryKind kind, float a, float b) {
  using enum BinaryKind;
  switch (kind) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Pow: return static_cast<float>(std::pow(double{a}, double{b}));
    case Max: return std::isnan(b) ? b : std::max(a, b);
    case Min: return std::isnan(b) ? b : std::min(a, b);
    case PRelu: return a < 0 ? a * b : a;
    case Mod: return with_sign_of(b, std::fmod(a, b));
    default: return compare(kind, a, b) ? 1 : 0;
  }
}

// Overflow wraps around.
int64_t combine(BinaryKind kind, int64_t a, int64_t b) {
  using enum BinaryKind;
  const auto wide_a = static_cast<uint64_t>(a);
  const auto wide_b = static_cast<uint64_t>(b);
  if (kind == Div || kind == Mod) require(b != 0, "it divides the integer {} by zero", a);
  switch (kind) {
    case Add: return static_cast<int64_t>(wide_a + wide_b);
    case Sub: return static_cast<int64_t>(wide_a - wide_b);
    case Mul: return static_cast<int64_t>(wide_a * wide_b);
    case Div: return b == -1 ? static_cast<int64_t>(-wide_a) : a / b;
    case Pow: return truncate_to_integer(std::pow(static_cast<double>(a), static_cast<double>(b)));
    case Max: return std::max(a, b);
    case Min: return std::min(a, b);
    case PRelu: return a < 0 ? static_cast<int64_t>(wide_a * wide_b) : a;
    case Mod: return b == -1 ? 0 : with_sign_of(b, a % b);
    default: return compare(kind, a, b) ? 1 : 0;
  }
}

}  // namespace

float evaluate(const Function& function, float x) { return static_cast<float>(precisely(function, x)); }

Array unary(const Function& function, const Array& input) {
  if (function.is_identity()) return input;
  if (input.dtype() != DataType::F32) {
    std::vector<int64_t> values = input.to_integers();
    for (int64_t& value : values)
      value = truncate_to_integer(precisely(function, static_cast<double>(value)));
    return Array::integers(input.type(), values);
  }
  Array result = input;
  for (float& value : result.mutable_values<float>()) value = evaluate(function, value);
  return result;
}

Array binary(const Binary& op, Operands in, const Shape& shape) {
  Array left = broadcast(in[0], shape);
  const Array right = broadcast(in[1], shape);
  const auto combine_all = [&](auto results, auto others) {
    for (size_t i = 0; i < results.size(); ++i) results[i] = combine(op.kind, results[i], others[i]);
  };
  if (left.dtype() == DataType::F32) {
    combine_all(left.mutable_values<float>(), right.values<float>());
    return unary(op.activation, left);
  }
  std::vector<int64_t> values = left.to_integers();
  combine_all(std::span(values), right.to_integers());
  return unary(op.activation, Array::integers(left.type(), values));
}

Array select(Operands in, const Shape& shape) {
  const Array condition = broadcast(in[0], shape);
  const Array chosen = broadcast(in[1], shape);
  Array result = broadcast(in[2], shape);
  with_storage_type(result.dtype(), [&]<class T>(T) {
    const std::span<T> values = result.mutable_values<T>();
    for (size_t i = 0; i < values.size(); ++i) {
      if (condition.values<int32_t>()[i] != 0) values[i] = chosen.values<T>()[i];
    }
  });
  return result;
}

Array android_quantize(const Array& floats, const TensorType& result) {
  const AxisSplit split = quantization_channels(result);
  const std::span<const float> values = floats.values<float>();
  std::vector<int64_t> codes(values.size());
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    codes[i] = code_for(values[i], result, i / split.inner % split.size, Rounding::FixedPoint);
  }
  return Array::integers(result, codes);
}

Array android_binary(const Binary& op, Operands in, const TensorType& result) {
  const Quantization& left = in[0].type().quant;
  const Quantization& right = in[1].type().quant;
  // A sum's operands are brought to one scale, with 20 more bits so that little is lost. 16-bit codes have
  // room for 14.
  const int32_t headroom =
      1 << (in[0].dtype() == DataType::QS16 || in[1].dtype() == DataType::QS16 ? 14 : 20);
  const double common = 2.0 * std::max(left.scale, right.scale);
  const auto to_common_left = FixedPointMultiplier::from(left.scale / common);
  const auto to_common_right = FixedPointMultiplier::from(right.scale / common);
  const double scale = op.kind == BinaryKind::Mul ? left.scale * right.scale : common / headroom;
  const auto to_result = FixedPointMultiplier::from(scale / result.quant.scale);
  const int64_t lowest = code_for(op.activation.low, result, 0, Rounding::FixedPoint);
  const int64_t highest = code_for(op.activation.high, result, 0, Rounding::FixedPoint);

  std::vector<int64_t> codes = broadcast(in[0], result.shape).to_integers();
  const std::vector<int64_t> others = broadcast(in[1], result.shape).to_integers();
  for (size_t i = 0; i < codes.size(); ++i) {
    int64_t a = codes[i] - left.zero_point(0);
    int64_t b = others[i] - right.zero_point(0);
    if (op.kind != BinaryKind::Mul) {
      a = to_common_left.apply(static_cast<int32_t>(a * headroom));
      b = to_common_right.apply(static_cast<int32_t>(b * headroom));
    }
    const int64_t steps = to_result.apply(static_cast<int32_t>(combine(op.kind, a, b)));
    codes[i] = std::clamp(steps + result.quant.zero_point(0), lowest, highest);
  }
  return Array::integers(result, codes);
}

}  // namespace qport::reference
