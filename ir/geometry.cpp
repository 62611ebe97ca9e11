#include "ir/geometry.h"

#include <algorithm>
#include <cmath>

#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

// A sliding window along one axis.
struct Slide {
  int64_t input;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before = 0;
  int64_t after = 0;

  int64_t extent() const { return dilated_extent(kernel, dilation); }

  void pad_to_same(PadRule rule) {
    const int64_t total = std::max<int64_t>((ceil_div(input, stride) - 1) * stride + extent() - input, 0);
    before = rule == PadRule::SameUpper ? total / 2 : total - total / 2;
    after = total - before;
  }

  int64_t outputs(bool ceil_mode) const {
    const int64_t room = input + before + after - extent();
    require(room > (ceil_mode ? -stride : -1),
            "a window of {} does not fit an input of {} with {} of padding; the model needs a larger input",
            extent(), input, before + after);
    if (!ceil_mode) return room / stride + 1;
    const int64_t count = ceil_div(room, stride) + 1;
    return (count - 1) * stride >= input + before ? count - 1 : count;
  }
};

struct Slides {
  Slide rows;
  Slide columns;
};

Slides make_slides(const Window& window, Size2 input, Size2 kernel) {
  const Pads& pads = window.pads;
  Slides slides = {
      {input.height, kernel.height, window.strides.height, window.dilations.height, pads.top, pads.bottom},
      {input.width, kernel.width, window.strides.width, window.dilations.width, pads.left, pads.right}};
  if (window.pad_rule != PadRule::Explicit) {
    slides.rows.pad_to_same(window.pad_rule);
    slides.columns.pad_to_same(window.pad_rule);
  }
  return slides;
}

std::vector<PoolSpan> sliding_spans(const Slide& slide, const Pool& pool) {
  std::vector<PoolSpan> spans;
  const int64_t outputs = slide.outputs(pool.ceil_mode);
  for (int64_t i = 0; i < outputs; ++i) {
    const int64_t start = i * slide.stride - slide.before;
    const auto taps_before = [&](int64_t limit) {
      return std::clamp<int64_t>(ceil_div(limit - start, slide.dilation), 0, slide.kernel);
    };
    const int64_t count = taps_before(slide.input) - taps_before(0);
    const int64_t divisor = pool.count_padding ? taps_before(slide.input + slide.after) : count;
    const int64_t first = count > 0 ? start + taps_before(0) * slide.dilation : 0;
    spans.push_back({first, count, slide.dilation, std::max<int64_t>(divisor, 1)});
  }
  return spans;
}

std::vector<PoolSpan> adaptive_spans(int64_t input, int64_t output) {
  std::vector<PoolSpan> spans;
  for (int64_t i = 0; i < output; ++i) {
    const int64_t first = i * input / output;
    const int64_t count = ceil_div((i + 1) * input, output) - first;
    spans.push_back({first, count, 1, count});
  }
  return spans;
}

int64_t scaled_size(int64_t input, float factor) {
  const float size = static_cast<float>(input) * factor;
  require(size >= 1 && size <= static_cast<float>(kMaxTensorBytes), "a factor of {} cannot resize {} cells",
          factor, input);
  return static_cast<int64_t>(size);
}

double nearest_cell(NearestRule rule, double position) {
  switch (rule) {
    case NearestRule::Ceil: return std::ceil(position);
    case NearestRule::RoundPreferFloor: return std::ceil(position - 0.5);
    case NearestRule::RoundPreferCeil: return std::floor(position + 0.5);
    case NearestRule::Floor: break;
  }
  return std::floor(position);
}

std::vector<ResizeTap> axis_taps(const Resize& resize, int64_t input, int64_t output, float factor) {
  std::vector<ResizeTap> taps;
  for (int64_t i = 0; i < output; ++i) {
    double position = std::clamp(resize_source_position(resize, i, input, output, factor), 0.0,
                                 static_cast<double>(input - 1));
    if (resize.mode == ResizeMode::Nearest) position = nearest_cell(resize.nearest, position);
    const double low = std::floor(position);
    taps.push_back({static_cast<int64_t>(low), static_cast<int64_t>(std::ceil(position)),
                    static_cast<float>(position - low)});
  }
  return taps;
}

struct GridNeighbour {
  int64_t cell;
  float weight;
};

std::array<GridNeighbour, 2> grid_neighbours(const GridSample& sample, int64_t cells, float coordinate) {
  const auto size = static_cast<float>(cells);
  float position =
      sample.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  if (std::isnan(position)) return {{{0, position}, {0, 0}}};
  const float margin = sample.repeats_edge ? 0 : 1;
  position = std::clamp(position, -margin, size - 1 + margin);
  if (sample.mode == ResizeMode::Nearest) position = std::nearbyint(position);
  const float whole = std::floor(position);
  const auto neighbour = [&](int64_t cell, float weight) {
    return cell >= 0 && cell < cells ? GridNeighbour{cell, weight} : GridNeighbour{0, 0};
  };
  const auto low = static_cast<int64_t>(whole);
  return {neighbour(low, 1 - (position - whole)), neighbour(low + 1, position - whole)};
}

SliceRange slice_range(int64_t start, int64_t end, int64_t step, int64_t size) {
  require(step != 0, "a slice's step cannot be 0");
  if (size == 0) return {0, 0, 1};
  step = std::clamp(step, -size, size);
  const int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  return {start, ceil_div(std::max<int64_t>(distance, 0), std::abs(step)), step};
}

}  // namespace

Pads resolve_pads(const Window& window, Size2 input, Size2 kernel) {
  const auto [rows, columns] = make_slides(window, input, kernel);
  return {rows.before, columns.before, rows.after, columns.after};
}

Size2 window_output_size(const Window& window, Size2 input, Size2 kernel, bool ceil_mode) {
  const auto [rows, columns] = make_slides(window, input, kernel);
  return {rows.outputs(ceil_mode), columns.outputs(ceil_mode)};
}

PoolSpans pool_spans(const Pool& pool, Size2 input) {
  const auto [rows, columns] = make_slides(pool.window, input, pool.kernel);
  return {sliding_spans(rows, pool), sliding_spans(columns, pool)};
}

PoolSpans pool_spans(const AdaptivePool& pool, Size2 input) {
  return {adaptive_spans(input.height, pool.size.height), adaptive_spans(input.width, pool.size.width)};
}

double resize_source_position(const Resize& resize, int64_t index, int64_t input, int64_t output,
                              float factor) {
  const auto in = static_cast<double>(input);
  const auto out = static_cast<double>(output);
  const auto at = static_cast<double>(index);
  // With a size, multiplying first keeps ties exact. A factor is a float, and frameworks divide by it as one.
  const auto unscaled = [&](double position) -> double {
    return resize.size ? position * in / out : static_cast<float>(position) / factor;
  };
  switch (resize.coordinates) {
    case CoordinateRule::HalfPixel: return unscaled(at + 0.5) - 0.5;
    case CoordinateRule::PytorchHalfPixel: return output > 1 ? unscaled(at + 0.5) - 0.5 : 0;
    case CoordinateRule::AlignCorners: return output > 1 ? at * (in - 1) / (out - 1) : 0;
    case CoordinateRule::CentredUnshifted: return unscaled(at + 0.5);
    case CoordinateRule::Asymmetric: break;
  }
  return unscaled(at);
}

Size2 resize_output_size(const Resize& resize, Size2 input) {
  if (resize.size) return *resize.size;
  return {scaled_size(input.height, resize.height_factor), scaled_size(input.width, resize.width_factor)};
}

ResizeTaps resize_taps(const Resize& resize, Size2 input) {
  const Size2 output = resize_output_size(resize, input);
  return {axis_taps(resize, input.height, output.height, resize.height_factor),
          axis_taps(resize, input.width, output.width, resize.width_factor)};
}

GridTaps grid_taps(const GridSample& sample, Size2 input, float x, float y) {
  const auto [left, right] = grid_neighbours(sample, input.width, x);
  const auto [upper, lower] = grid_neighbours(sample, input.height, y);
  const auto tap = [](GridNeighbour row, GridNeighbour column) {
    return GridTap{row.cell, column.cell, row.weight * column.weight};
  };
  return {tap(upper, left), tap(upper, right), tap(lower, left), tap(lower, right)};
}

std::vector<SliceRange> resolve_slice(const Slice& slice, const Shape& input) {
  const size_t count = slice.axes.size();
  require(slice.starts.size() == count && slice.ends.size() == count && slice.steps.size() == count,
          "a slice needs as many starts, ends and steps as axes");
  std::vector<SliceRange> ranges(input.size());
  for (size_t axis = 0; axis < input.size(); ++axis) ranges[axis] = {0, input[axis], 1};
  for (size_t i = 0; i < count; ++i) {
    const int64_t axis = normalize_axis(slice.axes[i], input.size());
    ranges[axis] = slice_range(slice.starts[i], slice.ends[i], slice.steps[i], input[axis]);
  }
  return ranges;
}

Shape broadcast_shapes(const Shape& first, const Shape& second) {
  Shape result = first.size() >= second.size() ? first : second;
  const Shape& shorter = first.size() >= second.size() ? second : first;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      refuse("shapes {} and {} do not broadcast", to_string(first), to_string(second));
    }
  }
  return result;
}

Shape broadcast_strides(const Shape& operand, size_t rank) {
  Shape strides = row_major_strides(operand);
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - operand.size(), 0);
  return strides;
}

}  // namespace qport
