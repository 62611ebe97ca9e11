// The activations, written once for a float and for a vector of floats (GCC's vector extension), so that
// the reference and every kernel round in the same places and give the same bytes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ir/function.h"

// Always inlined, so that no copy built for a wider instruction set can be linked into other code.
#define QPORT_INLINE [[gnu::always_inline]] inline

namespace qport {

template <class V>
QPORT_INLINE V splat(float value) {
  return value - V{};
}

// Both keep a NaN in x.
template <class V>
QPORT_INLINE V at_least(V x, V low) {
  return low > x ? low : x;
}
template <class V>
QPORT_INLINE V at_most(V x, V high) {
  return high < x ? high : x;
}

// GCC turns a comparison with a constant into a compare and a blend, where one minimum or maximum would do.
template <class V>
QPORT_INLINE V limit(float value) {
  V limits = splat<V>(value);
#if defined(__x86_64__) && !defined(__clang__)
  asm("" : "+v"(limits));
#endif
  return limits;
}

template <class V>
QPORT_INLINE V clamped(V x, float low, float high) {
  return at_most(at_least(x, limit<V>(low)), limit<V>(high));
}

inline constexpr float kLog2E = 1.44269504F;
inline constexpr int kFractionBits = 23;
// Adding this rounds to a whole n, and leaves n plus the exponent bias in the low bits.
inline constexpr float kExponentShifter = 1.5F * (1 << kFractionBits) + 127;

// 2^n, from n + kExponentShifter.
template <class V>
QPORT_INLINE V power_of_two(V shifted) {
  using Bits = std::conditional_t<std::is_same_v<V, float>, int32_t, decltype(shifted < V{})>;
  return __builtin_bit_cast(V, __builtin_bit_cast(Bits, shifted) << kFractionBits);
}

// e^x to a few units in the last place, with x held to [-87, 87] so that 1 / (1 + e^x) stays a normal float.
// libm's differs between machines.
template <class V>
QPORT_INLINE V bounded_exp(V x) {
  constexpr float kLn2High = 0.693359375F;  // short enough for its product with n to be exact
  constexpr float kLn2Low = -2.12194440e-4F;

  x = clamped(x, -87, 87);
  const V shifted = x * kLog2E + kExponentShifter;
  const V n = shifted - kExponentShifter;
  const V r = (x - n * kLn2High) - n * kLn2Low;
  V series = r * (1.0F / 720) + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r + 1.0F;
  series = series * r + 1.0F;
  return series * power_of_two(shifted);
}

template <class V>
QPORT_INLINE V sigmoid(V x) {
  return 1.0F / (1.0F + bounded_exp(-x));
}

// Whole networks end every layer with this, so it has a sigmoid of its own with two thirds of the operations.
// With e^-x = 2^n * 2^f and |f| <= 1/2, 2^f is the Pade form (even + odd) / (even - odd), refitted for the
// least largest error, and its division is the sigmoid's own. Its error is below 1e-6 times max(|silu|, 0.1).
template <class V>
QPORT_INLINE V silu(V x) {
  constexpr float kReach = 120;  // keeps the sigmoid a normal float
  const V power = clamped(x * -kLog2E, -kReach, kReach);
  const V shifted = power + kExponentShifter;
  const V f = power - (shifted - kExponentShifter);
  const V even = f * f + 25.039108F;
  const V odd = f * 8.677839F;
  return x * ((even - odd) / ((even - odd) + (even + odd) * power_of_two(shifted)));
}

template <class V>
QPORT_INLINE V hard_swish(V x) {
  return x * clamped(x * (1.0F / 6) + 0.5F, 0, 1);
}

// max(x, 0) - |x| * P(-|x|), where P is the normal distribution, within 6e-7. P(-a) is a polynomial to the
// power of -16, the form of Abramowitz and Stegun's 7.1.28, fitted for the least largest error.
// multiply_add(sum, a, b) may be fused where the last bits are free.
template <class V, class MultiplyAdd>
QPORT_INLINE V gelu(V x, MultiplyAdd multiply_add) {
  constexpr float kReach = 12;  // keeps the power finite
  const V a = at_most(at_least(x, -x), splat<V>(kReach));
  V power = multiply_add(splat<V>(4.50675407e-5F), splat<V>(6.40818182e-6F), a);
  power = multiply_add(splat<V>(5.61189163e-5F), power, a);
  power = multiply_add(splat<V>(3.40293853e-3F), power, a);
  power = multiply_add(splat<V>(2.20869654e-2F), power, a);
  power = multiply_add(splat<V>(5.20737214e-2F), power, a);
  power = multiply_add(splat<V>(1.04427373F), power, a);
  power *= power;
  power *= power;
  power *= power;
  power *= power;
  return at_least(x, V{}) - a / power;
}

template <class V>
QPORT_INLINE V gelu(V x) {
  return gelu(
      x, [](V sum, V a, V b) __attribute__((always_inline)) { return sum + a * b; });
}

// x / 2 * (1 + tanh(u)) is x * sigmoid(2 * u).
template <class V>
QPORT_INLINE V gelu_tanh(V x) {
  constexpr float kLinear = 1.59576912F;  // 2 * sqrt(2 / pi)
  constexpr float kCubic = kLinear * 0.044715F;
  return x * sigmoid(x * (x * x * kCubic + kLinear));
}

// The three parts of softmax. A masked score of minus infinity gets exactly 0, also when its whole line is
// masked.
QPORT_INLINE float softmax_peak(float largest) { return largest == -kInfinity ? 0 : largest; }

// e^x for x <= 0, as a power of two. Its polynomial has the least largest relative error, 1e-7, and is taken
// in halves, which shortens the chain of dependent operations.
template <class V>
QPORT_INLINE V softmax_power(V below_peak) {
  // The share of anything larger is a normal float, in all but huge lines.
  constexpr float kNegligible = -110;
  const V exponent = below_peak * kLog2E;
  const V shifted = exponent + kExponentShifter;
  const V r = exponent - (shifted - kExponentShifter);
  const V square = r * r;
  const V high = (r * 1.32647423e-3F + 9.67151798e-3F) * square + (r * 5.55073376e-2F + 0.24022242F);
  const V series = high * square + (r * 0.693146978F + 1.0F);
  const V power = series * power_of_two(shifted);
  return exponent < kNegligible ? V{} : power;
}

QPORT_INLINE double softmax_divisor(double total) { return total == 0 ? 1 : total; }

// For a function whose is_activation() holds.
template <class V>
QPORT_INLINE V activate(const Function& function, V x) {
  switch (function.kind) {
    case FunctionKind::Clamp: return clamped(x, function.low, function.high);
    case FunctionKind::HardSwish: return hard_swish(x);
    case FunctionKind::Sigmoid: return sigmoid(x);
    case FunctionKind::Silu: return silu(x);
    case FunctionKind::Gelu: return gelu(x);
    case FunctionKind::GeluTanh: return gelu_tanh(x);
    case FunctionKind::Leaky: return x < 0.0F ? x * function.slope : x;
    default: return x;
  }
}

}  // namespace qport
