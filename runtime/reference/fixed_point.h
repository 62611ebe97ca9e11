// Android's integer rescaling, for Rounding::FixedPoint.
#pragma once

#include <cstdint>

namespace qport::reference {

// A real multiplier as mantissa * 2^(exponent - 31), with the mantissa in [2^30, 2^31) or 0.
struct FixedPointMultiplier {
  int32_t mantissa = 0;
  int32_t exponent = 0;

  static FixedPointMultiplier from(double multiplier);

  // Rounds twice: the product's high half with ties up, then the right shift with ties away from zero.
  int32_t apply(int32_t value) const;
};

}  // namespace qport::reference
