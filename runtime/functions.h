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

template <class V>
QPORT_INLINE V clamped(V x, float low, float high) {
  return at_most(at_least(x, splat<V>(low)), splat<V>(high));
}

// e^x to a few units in the last place, with x held to [-87, 87] so that 1 / (1 + e^x) stays a normal float.
// libm's differs between machines.
template <class V>
QPORT_INLINE V bounded_exp(V x) {
  using Bits = std::conditional_t<std::is_same_v<V, float>, int32_t, decltype(x < V{})>;
  constexpr float kLog2E = 1.44269504F;
  constexpr float kLn2High = 0.693359375F;  // short enough for its product with n to be exact
  constexpr float kLn2Low = -2.12194440e-4F;
  constexpr int kFractionBits = 23;
  // Adding this rounds to a whole n, and leaves n plus the exponent bias in the low bits.
  constexpr float kShifter = 1.5F * (1 << kFractionBits) + 127;

  x = clamped(x, -87, 87);
  const V shifted = x * kLog2E + kShifter;
  const V n = shifted - kShifter;
  const V r = (x - n * kLn2High) - n * kLn2Low;
  V series = r * (1.0F / 720) + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r + 1.0F;
  series = series * r + 1.0F;
  return series * __builtin_bit_cast(V, __builtin_bit_cast(Bits, shifted) << kFractionBits);
}

template <class V>
QPORT_INLINE V sigmoid(V x) {
  return 1.0F / (1.0F + bounded_exp(-x));
}

template <class V>
QPORT_INLINE V silu(V x) {
  return x / (1.0F + bounded_exp(-x));
}

template <class V>
QPORT_INLINE V hard_swish(V x) {
  return x * clamped(x * (1.0F / 6) + 0.5F, 0, 1);
}

// For a function whose is_activation() holds.
template <class V>
QPORT_INLINE V activate(const Function& function, V x) {
  switch (function.kind) {
    case FunctionKind::Clamp: return clamped(x, function.low, function.high);
    case FunctionKind::HardSwish: return hard_swish(x);
    case FunctionKind::Sigmoid: return sigmoid(x);
    case FunctionKind::Silu: return silu(x);
    case FunctionKind::Leaky: return x < 0.0F ? x * function.slope : x;
    default: return x;
  }
}

}  // namespace qport
