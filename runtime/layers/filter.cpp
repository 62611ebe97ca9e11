#include "runtime/layers/filter.h"

#include <algorithm>
#include <cmath>

#include "ir/accumulator.h"

namespace qport::runtime {
namespace {

constexpr int64_t kColumnsAtOnce = 16;
constexpr int64_t kColumnGap =
    16;  // keeps columns whose length is a power of two out of each other's cache sets

// Subnormal weights, which dead channels have, add nothing that matters and slow some CPUs a hundredfold.
float flushed(float weight) { return std::abs(weight) < std::numeric_limits<float>::min() ? 0 : weight; }

template <class T>
void decode_channel(const Array& plain, int64_t output, float* to) {
  const int64_t inputs = plain.shape()[1];
  const int64_t taps = std::ssize(plain.values<T>()) / plain.shape()[0] / inputs;
  const T* from = plain.values<T>().data() + output * inputs * taps;
  const auto zero_point = static_cast<float>(plain.type().quant.zero_point(output));
  const auto decoded = [&](T stored) {
    const auto weight = static_cast<float>(stored);
    return std::is_same_v<T, float> ? flushed(weight) : weight - zero_point;
  };
  if (taps == 1) {
#pragma omp simd
    for (int64_t input = 0; input < inputs; ++input) to[input] = decoded(from[input]);
    return;
  }
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t input = 0; input < inputs; ++input) *to++ = decoded(from[input * taps + tap]);
  }
}

// Packs several columns at once, so that whole cache lines are written. Their weights follow one another.
template <class T>
void pack_columns(const float* weights, int64_t count, int64_t length, const PackedMatrix& matrix,
                  int64_t panel_columns, int64_t interleave, std::byte* start) {
  const int64_t column_length = matrix.segments * length;
  for (int64_t segment = 0; segment < matrix.segments; ++segment) {
    for (int64_t group = 0; group < length; group += interleave) {
      T* to = reinterpret_cast<T*>(start) + (segment * matrix.depth + group) * panel_columns;
      for (int64_t i = group; i < std::min(group + interleave, length); ++i, ++to) {
        const float* from = weights + segment * length + i;
#pragma GCC unroll 4
        for (int64_t column = 0; column < count; ++column)
          to[column * interleave] = static_cast<T>(from[column * (column_length + kColumnGap)]);
      }
    }
  }
}

}  // namespace

void Filter::measure() {
  const int64_t length = taps() * inputs;
  int32_t least = 0;
  int32_t most = 0;
  for (int64_t output = 0; output < outputs; ++output) {
    const float* weight = channel(output).data();
    int64_t total = 0;
#pragma omp simd reduction(+ : total) reduction(min : least) reduction(max : most)
    for (int64_t i = 0; i < length; ++i) {
      const auto code = static_cast<int32_t>(weight[i]);
      total += std::abs(code);
      least = code < least ? code : least;
      most = code > most ? code : most;
    }
    largest_total = std::max(largest_total, static_cast<double>(total));
  }
  lowest = static_cast<float>(least);
  highest = static_cast<float>(most);
}

Filter read_filter(const Array& weights, const Array& bias, int64_t groups) {
  const Array plain = weights.in_layout({});
  const Shape& shape = plain.shape();
  Filter filter = {shape[0], shape[1], shape.size() == 4 ? spatial_size(shape) : Size2{}, groups};
  const auto decode = with_storage_type(plain.dtype(), []<class T>(T) { return &decode_channel<T>; });
  const int64_t length = filter.taps() * filter.inputs;
  if (filter.taps() == 1) {
    filter.weights.resize(length);
    filter.decoder = [plain, decode](int64_t output, float* to) { decode(plain, output, to); };
  } else {
    // Taps have to be reordered, which is too slow to do for each pass.
    filter.weights.resize(filter.outputs * length);
    for (int64_t output = 0; output < filter.outputs; ++output)
      decode(plain, output, &filter.weights[output * length]);
  }
  const Array plain_bias = bias.in_layout({});
  with_storage_type(bias.dtype(), [&]<class T>(T) {
    filter.bias.assign(plain_bias.values<T>().begin(), plain_bias.values<T>().end());
  });
  return filter;
}

std::vector<double> folded_bias(const Filter& filter, const TensorType& source, kernels::Storage staged) {
  using enum kernels::Storage;
  std::vector<double> bias = filter.bias;
  if (!source.quantized()) return bias;
  const kernels::Storage stored = storage_of(source.dtype);
  constexpr int64_t kSignBit = 128;
  const int64_t shift = kSignBit * (int{stored == S8 && staged == U8} - int{stored == U8 && staged == S8});
  // A weight times a zero point is below 2^24, and so exact as a float.
  std::vector<float> zero_points(filter.inputs * filter.groups);
  for (int64_t c = 0; c < std::ssize(zero_points); ++c)
    zero_points[c] = static_cast<float>(source.quant.zero_point(c) + shift);

  const int64_t inputs = filter.inputs;
  for (int64_t output = 0; output < filter.outputs; ++output) {
    const float* group = &zero_points[output / (filter.outputs / filter.groups) * inputs];
    const float* weight = filter.channel(output).data();
    int64_t total = 0;
    for (int64_t tap = 0; tap < filter.taps(); ++tap, weight += inputs) {
#pragma omp simd reduction(+ : total)
      for (int64_t input = 0; input < inputs; ++input)
        total += static_cast<int32_t>(weight[input] * group[input]);
    }
    bias[output] -= static_cast<double>(total);
  }
  return bias;
}

Bytes pack_sums(std::span<const double> values, bool as_floats) {
  Bytes sums(std::ssize(values) * kernels::kSumBytes);
  for (size_t i = 0; i < values.size(); ++i) {
    if (as_floats) {
      sums.as<float>()[i] = static_cast<float>(values[i]);
    } else {
      sums.as<uint32_t>()[i] = static_cast<uint32_t>(static_cast<int64_t>(values[i]));
    }
  }
  return sums;
}

bool fits_32_bits(const Filter& filter, const TensorType& source) {
  if (!has_wide_accumulator(source)) return true;  // the verifier has proved it
  const auto [least, most] = std::ranges::minmax(filter.bias);
  return accumulator_bound(code_reach(source), filter.largest_total, std::max(-least, most)) <=
         kAccumulatorLimit;
}

std::vector<Panel> cut_into_panels(const Filter& filter, int64_t lanes, int64_t max_columns) {
  const int64_t group_size = filter.outputs / filter.groups;
  std::vector<Panel> panels;

  for (int64_t group = 0; group < filter.groups; ++group) {
    for (int64_t done = 0; done < group_size;) {
      // Even widths, since a narrow panel multiplies slowly.
      const int64_t left = group_size - done;
      const int64_t columns = round_up(ceil_div(left, ceil_div(left, max_columns)), lanes);
      panels.push_back({group, group * group_size + done, std::min(columns, left), columns});
      done += columns;
    }
  }
  return panels;
}

PackedMatrix pack_matrix(const kernels::GemmKernel& kernel, int64_t lanes, const Filter& filter,
                         int64_t segments, int64_t segment_length,
                         const std::function<std::span<const float>(int64_t)>& weights_of) {
  const int64_t weight_bytes = storage_bytes(kernel.source);
  PackedMatrix matrix = {.segments = segments, .depth = round_up(segment_length, kernel.depth_unit)};
  const int64_t column_bytes = segments * matrix.depth * weight_bytes;
  matrix.panels = cut_into_panels(filter, lanes, kernel.max_columns);
  for (Panel& panel : matrix.panels) {
    panel.offset = matrix.bytes;
    matrix.bytes += panel.columns * column_bytes;
  }
  matrix.data = Bytes(matrix.bytes);
  auto* pack = pack_columns<float>;
  if (weight_bytes == sizeof(int16_t)) pack = pack_columns<int16_t>;
  if (weight_bytes == sizeof(int8_t)) pack = pack_columns<int8_t>;
  const int64_t pitch = segments * segment_length + kColumnGap;
  std::vector<float> columns(std::min(kColumnsAtOnce, filter.outputs) * pitch);
  for (const Panel& panel : matrix.panels) {
    for (int64_t first = 0; first < panel.channels; first += kColumnsAtOnce) {
      const int64_t count = std::min(kColumnsAtOnce, panel.channels - first);
      for (int64_t i = 0; i < count; ++i) {
        const std::span<const float> weights = weights_of(panel.first_channel + first + i);
        std::copy_n(weights.data(), weights.size(), &columns[i * pitch]);
      }
      pack(columns.data(), count, segment_length, matrix, panel.columns, kernel.interleave,
           matrix.data.data() + panel.offset + first * kernel.interleave * weight_bytes);
    }
  }
  return matrix;
}

}  // namespace qport::runtime
