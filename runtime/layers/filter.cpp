#include "runtime/layers/filter.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace qport::runtime {
namespace {

// Subnormal weights, which dead channels have, add nothing that matters and slow some CPUs a hundredfold.
float flushed(float weight) { return std::abs(weight) < std::numeric_limits<float>::min() ? 0 : weight; }

template <class T>
void read_weights(const Array& plain, Filter& filter) {
  const T* from = plain.values<T>().data();
  const int64_t taps = filter.taps();
  const int64_t inputs = filter.inputs;
  for (int64_t output = 0; output < filter.outputs; ++output) {
    const auto zero_point = static_cast<float>(plain.type().quant.zero_point(output));
    float* to = &filter.weights[output * taps * inputs];
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap)
        to[tap * inputs + input] = flushed(static_cast<float>(*from++) - zero_point);
    }
  }
}

std::vector<Panel> cut_into_panels(const Filter& filter, int64_t lanes, int64_t max_columns,
                                   int64_t column_bytes) {
  const int64_t group_size = filter.outputs / filter.groups;
  std::vector<Panel> panels;
  int64_t offset = 0;
  for (int64_t group = 0; group < filter.groups; ++group) {
    for (int64_t done = 0; done < group_size;) {
      // Even widths, since a narrow panel multiplies slowly.
      const int64_t left = group_size - done;
      const int64_t columns = round_up(ceil_div(left, ceil_div(left, max_columns)), lanes);
      panels.push_back({group, group * group_size + done, std::min(columns, left), columns, offset});
      offset += columns * column_bytes;
      done += columns;
    }
  }
  return panels;
}

template <class T>
void pack_column(std::span<const float> weights, const PackedMatrix& matrix, const Panel& panel,
                 int64_t column, int64_t interleave) {
  const int64_t length = std::ssize(weights) / matrix.segments;
  T* start = reinterpret_cast<T*>(matrix.data.data() + panel.offset) + column * interleave;
  const int64_t columns = panel.columns;
  for (int64_t segment = 0; segment < matrix.segments; ++segment) {
    const float* from = &weights[segment * length];
    for (int64_t lane = 0; lane < interleave; ++lane) {
      T* to = start + segment * matrix.depth * columns + lane;
      for (int64_t i = lane; i < length; i += interleave) to[(i - lane) * columns] = static_cast<T>(from[i]);
    }
  }
}

}  // namespace

void Filter::measure() {
  for (int64_t output = 0; output < outputs; ++output) {
    int64_t total = 0;
    float least = lowest;
    float most = highest;
    for (const float weight : channel(output)) {
      total += static_cast<int64_t>(std::abs(weight));
      least = std::min(least, weight);
      most = std::max(most, weight);
    }
    lowest = least;
    highest = most;
    largest_total = std::max(largest_total, static_cast<double>(total));
  }
}

Filter read_filter(const Array& weights, const Array& bias, int64_t groups) {
  const Array plain = weights.in_layout({});
  const Shape& shape = plain.shape();
  Filter filter = {shape[0], shape[1], shape.size() == 4 ? spatial_size(shape) : Size2{}, groups};
  filter.weights.resize(plain.elements());
  with_storage_type(plain.dtype(), [&]<class T>(T) { read_weights<T>(plain, filter); });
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
  std::vector<int64_t> zero_points(filter.inputs * filter.groups);
  for (int64_t c = 0; c < std::ssize(zero_points); ++c) zero_points[c] = source.quant.zero_point(c) + shift;

  for (int64_t output = 0; output < filter.outputs; ++output) {
    const int64_t* group = &zero_points[output / (filter.outputs / filter.groups) * filter.inputs];
    const float* weight = filter.channel(output).data();
    int64_t total = 0;
    for (int64_t tap = 0; tap < filter.taps(); ++tap) {
      for (int64_t input = 0; input < filter.inputs; ++input)
        total += static_cast<int64_t>(*weight++) * group[input];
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
  if (source.dtype != DataType::QS16) return true;  // the verifier has proved it
  int32_t furthest = 0;
  for (const int32_t zero_point : source.quant.zero_points)
    furthest = std::max(furthest, std::abs(zero_point));
  const double distance = furthest - info(source.dtype).lowest_code;
  const auto [least, most] = std::ranges::minmax(filter.bias);
  return filter.largest_total * distance + std::max(-least, most) <= std::numeric_limits<int32_t>::max();
}

PackedMatrix pack_matrix(const kernels::GemmKernel& kernel, int64_t lanes, const Filter& filter,
                         int64_t segments, int64_t segment_length,
                         const std::function<std::span<const float>(int64_t)>& weights_of) {
  const int64_t weight_bytes = storage_bytes(kernel.source);
  PackedMatrix matrix = {.segments = segments, .depth = round_up(segment_length, kernel.depth_unit)};
  const int64_t column_bytes = segments * matrix.depth * weight_bytes;
  matrix.panels = cut_into_panels(filter, lanes, kernel.max_columns, column_bytes);
  matrix.bytes = matrix.panels.back().offset + matrix.panels.back().columns * column_bytes;
  matrix.data = Bytes(matrix.bytes);
  auto* pack = pack_column<float>;
  if (weight_bytes == sizeof(int16_t)) pack = pack_column<int16_t>;
  if (weight_bytes == sizeof(int8_t)) pack = pack_column<int8_t>;
  for (const Panel& panel : matrix.panels) {
    for (int64_t column = 0; column < panel.channels; ++column) {
      pack(weights_of(panel.first_channel + column), matrix, panel, column, kernel.interleave);
    }
  }
  return matrix;
}

}  // namespace qport::runtime
