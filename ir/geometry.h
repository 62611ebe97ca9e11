// Which input cells each output cell reads. Shape rules, kernels and exporters all ask here.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/operators.h"

namespace qport {

// The last two axes of a feature map or a filter.
inline Size2 spatial_size(const Shape& shape) { return {shape[2], shape[3]}; }

inline int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
inline int64_t dilated_extent(int64_t kernel, int64_t dilation) { return (kernel - 1) * dilation + 1; }

// The pads in cells, under any rule.
Pads resolve_pads(const Window& window, Size2 input, Size2 kernel);

Size2 window_output_size(const Window& window, Size2 input, Size2 kernel, bool ceil_mode = false);

// One pooling window along one axis: the input cells first, first + step, ... (`count` of them), and that
// axis's share of an average's divisor.
struct PoolSpan {
  int64_t first;
  int64_t count;
  int64_t step;
  int64_t divisor;
};
struct PoolSpans {
  std::vector<PoolSpan> rows;
  std::vector<PoolSpan> columns;
};
PoolSpans pool_spans(const Pool& pool, Size2 input);
PoolSpans pool_spans(const AdaptivePool& pool, Size2 input);

// Along one axis the result is input[low] + (input[high] - input[low]) * weight. Nearest has low == high.
struct ResizeTap {
  int64_t low;
  int64_t high;
  float weight;
  bool operator==(const ResizeTap&) const = default;
};
struct ResizeTaps {
  std::vector<ResizeTap> rows;
  std::vector<ResizeTap> columns;
  bool operator==(const ResizeTaps&) const = default;
};
Size2 resize_output_size(const Resize& resize, Size2 input);
ResizeTaps resize_taps(const Resize& resize, Size2 input);
// Where an output cell lies among the input's along one axis, which may be outside them.
double resize_source_position(const Resize& resize, int64_t index, int64_t input, int64_t output,
                              float factor);

// A sample is the sum of cell * weight over its taps. Those of weight 0 are left out.
struct GridTap {
  int64_t row;
  int64_t column;
  float weight;
};
using GridTaps = std::array<GridTap, 4>;
GridTaps grid_taps(const GridSample& sample, Size2 input, float x, float y);

// The input cells start, start + step, ... along one axis.
struct SliceRange {
  int64_t start;
  int64_t count;
  int64_t step;
};
// One range for every axis of the input.
std::vector<SliceRange> resolve_slice(const Slice& slice, const Shape& input);

// NumPy's rule.
Shape broadcast_shapes(const Shape& first, const Shape& second);
// An operand's strides over the axes of a broadcast result of that rank: 0 where it repeats.
Shape broadcast_strides(const Shape& operand, size_t rank);

}  // namespace qport
