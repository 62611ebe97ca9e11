#include "runtime/plan/view.h"

#include <algorithm>
#include <numeric>

namespace qport::runtime {
namespace {

// Cuts each run of evenly stepped axes into the new axes that it covers.
std::optional<Shape> reshaped_pitches(const View& view, const Shape& shape) {
  LoopNest runs(view.shape(), plain_order(view.shape().size()), {&view.pitches, 1});
  Shape pitches(shape.size(), view.element_bytes());
  int64_t left = 1;
  int64_t pitch = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (left == 1) {
      const LoopNest::Loop run = runs.take_innermost();
      left = run.count;
      pitch = run.pitches[0];
    }
    if (left % shape[axis] != 0) return std::nullopt;
    pitches[axis] = pitch;
    pitch *= shape[axis];
    left /= shape[axis];
  }
  return pitches;
}

std::optional<int64_t> reshaped_channel_axis(const TensorType& type, const Shape& shape) {
  const AxisSplit before = quantization_channels(type);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisSplit after = split_at(shape, axis);
    if (after.outer == before.outer && after.size == before.size) return axis;
  }
  return std::nullopt;
}

}  // namespace

AxisOrder plain_order(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder with_innermost(AxisOrder order, int64_t axis) {
  std::erase(order, axis);
  order.push_back(axis);
  return order;
}

Shape dense_pitches(const TensorType& type, const AxisOrder& order) {
  Shape pitches(order.size());
  auto pitch = static_cast<int64_t>(info(type.dtype).bytes);
  for (size_t i = order.size(); i-- > 0;) {
    pitches[order[i]] = pitch;
    pitch *= type.shape[order[i]];
  }
  return pitches;
}

AxisOrder View::order() const {
  AxisOrder axes = plain_order(pitches.size());
  std::ranges::stable_sort(axes, std::greater{}, [&](int64_t axis) { return std::abs(pitches[axis]); });
  return axes;
}

bool View::is_dense(const AxisOrder& order) const {
  const Shape dense = dense_pitches(type, order);
  return std::ranges::all_of(
      order, [&](int64_t axis) { return shape()[axis] == 1 || pitches[axis] == dense[axis]; });
}

bool View::is_contiguous_along(int64_t axis) const {
  return shape()[axis] == 1 || pitches[axis] == element_bytes();
}

std::optional<int64_t> View::row_pitch(int64_t column_axis) const {
  AxisOrder others = plain_order(pitches.size());
  std::erase(others, column_axis);
  const LoopNest rows(shape(), others, {&pitches, 1});
  if (rows.counts.size() > 1) return std::nullopt;
  return rows.counts.empty() ? shape()[column_axis] * element_bytes() : rows.pitches[0][0];
}

View View::sliced(int64_t axis, SliceRange range) const {
  View part = *this;
  part.address.offset += range.start * pitches[axis];
  part.type.shape[axis] = range.count;
  if (range.count > 1) part.pitches[axis] *= range.step;
  if (type.quant.per_channel() && type.quant.axis == axis) {
    std::vector<int64_t> channels(range.count);
    for (int64_t i = 0; i < range.count; ++i) channels[i] = range.start + i * range.step;
    part.type.quant = select_channels(type.quant, channels);
  }
  return part;
}

View View::transposed(const std::vector<int64_t>& order) const {
  View turned = *this;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
    turned.type.shape[axis] = shape()[order[axis]];
    turned.pitches[axis] = pitches[order[axis]];
    if (type.quant.per_channel() && order[axis] == type.quant.axis) turned.type.quant.axis = axis;
  }
  return turned;
}

View View::broadcast(const Shape& shape) const {
  View spread = {address, {type.dtype, shape, type.quant}, Shape(shape.size())};
  const int64_t added = std::ssize(shape) - std::ssize(pitches);
  for (int64_t axis = 0; axis < std::ssize(pitches); ++axis) {
    if (type.shape[axis] == shape[added + axis]) spread.pitches[added + axis] = pitches[axis];
  }
  if (type.quant.per_channel()) spread.type.quant.axis += added;
  if (type.quant.per_channel() && type.shape[type.quant.axis] == 1) {
    spread.type.quant = {.scale = type.quant.step(0), .zero_points = {type.quant.zero_point(0)}};
  }
  return spread;
}

std::optional<View> View::reshaped(const Shape& shape) const {
  const std::optional<Shape> new_pitches = reshaped_pitches(*this, shape);
  const std::optional<int64_t> axis = type.quant.per_channel() ? reshaped_channel_axis(type, shape) : 0;
  if (!new_pitches || !axis) return std::nullopt;
  View view = {address, {type.dtype, shape, type.quant}, *new_pitches};
  view.type.quant.axis = *axis;
  return view;
}

View View::codes() const { return {address, {type.dtype, type.shape}, pitches}; }

// An axis of size 1 is given the pitch that makes the pixels evenly spaced.
Image::Image(const View& view)
    : address(view.address),
      storage(storage_of(view.type.dtype)),
      element_bytes(view.element_bytes()),
      batch(view.shape()[0]),
      channels(view.shape()[1]),
      height(view.shape()[2]),
      width(view.shape()[3]),
      pixel_pitch(view.row_pitch(1).value_or(view.pitches[3])),
      row_pitch(height == 1 ? width * pixel_pitch : view.pitches[2]),
      image_pitch(batch == 1 ? height * row_pitch : view.pitches[0]) {}

Quantization select_channels(const Quantization& quant, std::span<const int64_t> channels) {
  if (!quant.per_channel()) return quant;
  Quantization selected = {.scale = quant.scale, .axis = quant.axis};
  for (const int64_t channel : channels) {
    selected.factors.push_back(quant.factor(channel));
    selected.zero_points.push_back(quant.zero_point(channel));
  }
  return selected;
}

bool same_meaning(const TensorType& first, const TensorType& second) {
  if (first.dtype != second.dtype) return false;
  if (first.quant.per_channel() && second.quant.per_channel() && first.quant.axis != second.quant.axis)
    return false;
  const int64_t channels = std::max(quantization_channels(first).size, quantization_channels(second).size);
  for (int64_t c = 0; c < channels; ++c) {
    if (first.quant.step(c) != second.quant.step(c)) return false;
    if (first.quant.zero_point(c) != second.quant.zero_point(c)) return false;
  }
  return true;
}

bool is_real(DataType type) {
  return type == DataType::F32 || (is_quantized(type) && type != DataType::QS32);
}

kernels::Storage storage_of(DataType type) {
  using enum kernels::Storage;
  if (type == DataType::F32) return F32;
  if (info(type).bytes == 1) return info(type).lowest_code < 0 ? S8 : U8;
  return type == DataType::QS16 ? S16 : S32;
}

int64_t storage_bytes(kernels::Storage storage) {
  using enum kernels::Storage;
  if (storage == S8 || storage == U8) return 1;
  return storage == S16 ? 2 : 4;
}

LoopNest::LoopNest(const Shape& shape, const AxisOrder& order, std::span<const Shape> operand_pitches)
    : pitches(operand_pitches.size()) {
  for (const int64_t axis : order) {
    if (shape[axis] == 1) continue;
    bool joins = !counts.empty();
    for (size_t i = 0; joins && i < pitches.size(); ++i) {
      joins = pitches[i].back() == operand_pitches[i][axis] * shape[axis];
    }
    const int64_t outer_count = joins ? take_innermost().count : 1;
    counts.push_back(outer_count * shape[axis]);
    for (size_t i = 0; i < pitches.size(); ++i) pitches[i].push_back(operand_pitches[i][axis]);
  }
}

LoopNest::Loop LoopNest::take(size_t index) {
  Loop loop = {.pitches = Shape(pitches.size())};
  if (counts.empty()) return loop;
  const auto extract = [&](Shape& values) {
    const int64_t value = values[index];
    values.erase(values.begin() + static_cast<ptrdiff_t>(index));
    return value;
  };
  loop.count = extract(counts);
  for (size_t i = 0; i < pitches.size(); ++i) loop.pitches[i] = extract(pitches[i]);
  return loop;
}

int64_t LoopNest::offset(size_t operand, int64_t iteration) const {
  int64_t total = 0;
  for (size_t loop = counts.size(); loop-- > 0 && iteration > 0; iteration /= counts[loop]) {
    total += iteration % counts[loop] * pitches[operand][loop];
  }
  return total;
}

}  // namespace qport::runtime
