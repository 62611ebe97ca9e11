// Pooling and resizing.
#include <algorithm>
#include <cmath>

#include "runtime/reference/parts.h"

namespace qport::reference {
namespace {

// Calls finish(total, divisor, channel) for each window, in the result's order. Cells are combined row by
// row.
template <class T, class Total, class Combine, class Finish>
void for_each_window(const PoolSpans& spans, const Array& input, Total start, const Combine& combine,
                     const Finish& finish) {
  const Shape& shape = input.shape();
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    const T* cells = &input.values<T>()[plane * shape[2] * shape[3]];
    for (const PoolSpan& rows : spans.rows) {
      for (const PoolSpan& columns : spans.columns) {
        Total total = start;
        for (int64_t y = 0; y < rows.count; ++y) {
          const T* row = cells + (rows.first + y * rows.step) * shape[3] + columns.first;
          for (int64_t x = 0; x < columns.count; ++x)
            total = combine(total, row[x * columns.step], plane % shape[1]);
        }
        finish(total, rows.divisor * columns.divisor, plane % shape[1]);
      }
    }
  }
}

// Sums of codes less their zero points are exact, so kernels may add in any order.
template <class Finish>
void for_each_sum(const PoolSpans& spans, const Array& input, const Finish& finish) {
  const Quantization& quant = input.type().quant;
  with_storage_type(input.dtype(), [&]<class T>(T) {
    const auto add = [&](double sum, T cell, int64_t channel) {
      return sum + static_cast<double>(cell) - quant.zero_point(channel);
    };
    for_each_window<T>(spans, input, 0.0, add, finish);
  });
}

float blend(float low, float high, float weight) { return weight == 0 ? low : low + (high - low) * weight; }

}  // namespace

Array pool(PoolKind kind, const PoolSpans& spans, const Array& input) {
  Array result(
      {.shape = {input.shape()[0], input.shape()[1], std::ssize(spans.rows), std::ssize(spans.columns)}});
  float* next = result.mutable_values<float>().data();
  if (kind == PoolKind::Max) {
    for_each_window<float>(
        spans, dequantize(input), -kInfinity,
        [](float most, float cell, int64_t) { return std::max(most, cell); },
        [&](float most, int64_t, int64_t) { *next++ = most; });
  } else {
    for_each_sum(spans, input, [&](double sum, int64_t divisor, int64_t channel) {
      *next++ = static_cast<float>(sum) * (input.type().quant.step(channel) / static_cast<float>(divisor));
    });
  }
  return result;
}

// Android averages the codes themselves, and rounds ties away from zero.
Array android_average(const PoolSpans& spans, const Array& input, const TensorType& result) {
  std::vector<int64_t> codes;
  for_each_sum(spans, input, [&](double sum, int64_t divisor, int64_t) {
    codes.push_back(std::llround(sum / static_cast<double>(divisor) + result.quant.zero_point(0)));
  });
  return Array::integers(result, codes);
}

// Blends along the width first, then along the height.
Array resize(const Resize& op, const Array& input) {
  const Shape& shape = input.shape();
  const ResizeTaps taps = resize_taps(op, spatial_size(shape));
  Array result({.shape = {shape[0], shape[1], std::ssize(taps.rows), std::ssize(taps.columns)}});
  float* next = result.mutable_values<float>().data();
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for (const ResizeTap& row : taps.rows) {
      const float* upper = &input.values<float>()[(plane * shape[2] + row.low) * shape[3]];
      const float* lower = &input.values<float>()[(plane * shape[2] + row.high) * shape[3]];
      for (const auto& [low, high, weight] : taps.columns) {
        *next++ =
            blend(blend(upper[low], upper[high], weight), blend(lower[low], lower[high], weight), row.weight);
      }
    }
  }
  return result;
}

}  // namespace qport::reference
