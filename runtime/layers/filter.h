// A layer's weights on their way from the graph to a kernel.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/array.h"
#include "runtime/plan/view.h"

namespace qport::runtime {

// Codes are held less their zero points, as floats, which is exact.
struct Filter {
  int64_t outputs = 0;
  int64_t inputs = 0;  // in one group
  Size2 size;
  int64_t groups = 1;
  std::vector<double> bias;
  // [output][y][x][input]. With a decoder, only the channel last asked for, so that opening a model never
  // holds a large layer at four times its size.
  mutable std::vector<float> weights;
  std::function<void(int64_t output, float* weights)> decoder;

  // For integer filters, over all output channels.
  float lowest = 0;
  float highest = 0;
  double largest_total = 0;  // of one channel's magnitudes

  int64_t taps() const { return size.height * size.width; }
  // It lasts until the next call.
  std::span<const float> channel(int64_t output) const {
    if (decoder) {
      decoder(output, weights.data());
      return weights;
    }
    return std::span(weights).subspan(output * taps() * inputs, taps() * inputs);
  }
  void measure();
};

// The bias has one value for each channel.
Filter read_filter(const Array& weights, const Array& bias, int64_t groups);

// The bias with the source's zero points taken in, so that a kernel can multiply the staged codes as they
// are.
std::vector<double> folded_bias(const Filter& filter, const TensorType& source, kernels::Storage staged);

// As floats, or as int32 that wrap around like the kernels' sums.
Bytes pack_sums(std::span<const double> values, bool as_floats);

// Whether no source can take an accumulator out of 32 bits.
bool fits_32_bits(const Filter& filter, const TensorType& source);

// Some output channels of one group, packed as GemmCall::panel.
struct Panel {
  int64_t group;
  int64_t first_channel;
  int64_t channels;
  int64_t columns;  // the channels, rounded up to whole vectors
  int64_t offset = 0;
};

std::vector<Panel> cut_into_panels(const Filter& filter, int64_t lanes, int64_t max_columns);

struct PackedMatrix {
  std::vector<Panel> panels;
  int64_t segments = 0;
  int64_t depth = 0;  // of a segment, rounded up to the kernel's unit
  int64_t bytes = 0;
  Bytes data;
};

// `weights_of` gives each output channel's weights in turn: equally long segments, one after another.
PackedMatrix pack_matrix(const kernels::GemmKernel& kernel, int64_t lanes, const Filter& filter,
                         int64_t segments, int64_t segment_length,
                         const std::function<std::span<const float>(int64_t)>& weights_of);

}  // namespace qport::runtime
