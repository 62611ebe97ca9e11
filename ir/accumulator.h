// The bound on an integer layer's sums. The verifier holds every layer to it; the importers, the quantizer
// and the kernels all reckon with it.
#pragma once

#include <algorithm>
#include <limits>

#include "ir/types.h"

namespace qport {

inline constexpr double kAccumulatorLimit = std::numeric_limits<int32_t>::max();

// The largest |code - zero point| of any channel.
inline double code_reach(const TensorType& type) {
  const DataTypeInfo& limits = info(type.dtype);
  int32_t reach = 0;
  for (int64_t channel = 0; channel < quantization_channels(type).size; ++channel) {
    const int32_t zero_point = type.quant.zero_point(channel);
    reach = std::max({reach, zero_point - limits.lowest_code, limits.highest_code - zero_point});
  }
  return reach;
}

// No partial sum of one output, in any order, for any input, is larger. `weights` is the sum of its weights'
// magnitudes and `bias` its bias's, both in codes.
inline double accumulator_bound(double source_reach, double weights, double bias) {
  return source_reach * weights + bias;
}

// Such sums have 64 bits, which no filter within the size limit can fill.
inline bool has_wide_accumulator(const TensorType& source) { return source.dtype == DataType::QS16; }

}  // namespace qport
