#include "runtime/reference/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace qport::reference {
namespace {

constexpr int kMantissaBits = 31;
constexpr int64_t kOne = int64_t{1} << kMantissaBits;

}  // namespace

FixedPointMultiplier FixedPointMultiplier::from(double multiplier) {
  int exponent = 0;
  int64_t mantissa = std::llround(std::frexp(multiplier, &exponent) * kOne);
  if (mantissa == kOne) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -kMantissaBits) return {};
  // Past this, every value but 0 saturates anyway.
  return {static_cast<int32_t>(mantissa), std::min(exponent, kMantissaBits - 1)};
}

int32_t FixedPointMultiplier::apply(int32_t value) const {
  using Limits = std::numeric_limits<int32_t>;
  const int64_t widened =
      std::clamp<int64_t>(value * (int64_t{1} << std::max(exponent, 0)), Limits::min(), Limits::max());
  const int64_t high = (widened * mantissa + kOne / 2) >> kMantissaBits;
  const int shift = std::max(-exponent, 0);
  const int64_t magnitude = (std::abs(high) + (int64_t{1} << shift) / 2) >> shift;
  return static_cast<int32_t>(high < 0 ? -magnitude : magnitude);
}

}  // namespace qport::reference
