// How a real value becomes a code.
#pragma once

#include <cstdint>

namespace qport {

enum class Rounding : uint8_t {
  NearestEven,  // one float32 multiplication, ties to even
  FixedPoint,   // Android's fixed-point multiplier with its two roundings, and ties away from zero elsewhere
};

// Rounds a value in units of the step to a code in [lowest, highest], ties to even. NaN gives the lowest.
// For types of up to 16 bits.
inline int32_t round_to_code(float steps, int32_t zero_point, int32_t lowest, int32_t highest) {
  constexpr float kNoFractionBits = 1.5F * (1 << 23);  // adding this rounds to a whole number
  const auto low = static_cast<float>(lowest - zero_point);
  const auto high = static_cast<float>(highest - zero_point);
  steps = steps > low ? steps : low;
  steps = steps < high ? steps : high;
  return static_cast<int32_t>((steps + kNoFractionBits) - kNoFractionBits) + zero_point;
}

}  // namespace qport
