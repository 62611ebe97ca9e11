#include "exporters/common/fit_filters.h"

#include <algorithm>
#include <cmath>

namespace qport::rewrites {
namespace {

constexpr int64_t kLargestWeight = 127;  // targets with symmetric filters do not all take -128

bool is_symmetric(const Quantization& quant) {
  return std::ranges::all_of(quant.zero_points, [](int32_t zero_point) { return zero_point == 0; });
}

// The bias's values, in the steps that go with another filter.
Array bias_for(const Array& bias, const Quantization& source, const Quantization& filter) {
  const TensorType type = {DataType::QS32, bias.shape(), bias_quantization(source, filter)};
  std::vector<int64_t> codes = bias.to_integers();
  for (int64_t o = 0; o < std::ssize(codes); ++o) {
    codes[o] = std::llrint(static_cast<double>(codes[o]) * bias.type().quant.step(o) / type.quant.step(o));
  }
  return Array::integers(type, codes);
}

}  // namespace

FittedWeights fit_weights(const Array& filter, const Array& bias, const Quantization& source,
                          const TargetRules& rules) {
  const Quantization& own = filter.type().quant;
  const bool has_bytes = info(filter.dtype()).bits == 8;
  if (has_bytes && rules.filter_zero_points && !own.per_channel()) return {filter, bias};
  const bool has_type = std::ranges::count(rules.weight_types, filter.dtype()) > 0;
  if (!has_bytes && has_type && is_symmetric(own)) return {filter, bias};

  std::vector<int64_t> codes = filter.to_integers();
  const AxisSplit rows = split_at(filter.shape(), 0);
  Quantization quant = {.scale = own.scale, .factors = own.factors};
  bool rounded = false;
  for (int64_t o = 0; o < rows.size; ++o) {
    const std::span<int64_t> row = std::span(codes).subspan(o * rows.inner, rows.inner);
    int64_t largest = 0;
    for (int64_t& code : row) {
      code -= own.zero_point(o);
      largest = std::max(largest, std::abs(code));
    }
    if (largest <= kLargestWeight) continue;
    rounded = true;
    // For one step too many, clipping that weight costs less than rounding them all again.
    const double coarsening =
        largest == kLargestWeight + 1 ? 1 : static_cast<double>(largest) / kLargestWeight;
    for (int64_t& code : row) {
      code = std::clamp<int64_t>(std::llrint(static_cast<double>(code) / coarsening), -kLargestWeight,
                                 kLargestWeight);
    }
    quant.factors.resize(rows.size, 1);
    quant.factors[o] *= static_cast<float>(coarsening);
  }
  return {Array::integers({DataType::QS8, filter.shape(), quant}, codes), bias_for(bias, source, quant),
          rounded};
}

}  // namespace qport::rewrites
