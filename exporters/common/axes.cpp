#include "exporters/common/axes.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ir/geometry.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

bool has_bit(int64_t mask, size_t axis) { return ((mask >> axis) & 1) != 0; }

Slice over_all_axes(Shape begins, Shape ends, Shape steps) {
  AxisOrder axes(begins.size());
  std::iota(axes.begin(), axes.end(), 0);
  return {axes, std::move(begins), std::move(ends), std::move(steps)};
}

void require_entry_per_axis(const Shape& list, const Shape& input) {
  require(list.size() == input.size(), "the list {} needs one entry for each axis of {}", to_string(list),
          to_string(input));
}

}  // namespace

SliceLists slice_lists(const Slice& slice, const Shape& input) {
  SliceLists lists;
  for (const SliceRange& range : resolve_slice(slice, input)) {
    const int64_t step = range.count > 1 ? range.step : 1;
    lists.begins.push_back(range.start);
    lists.ends.push_back(range.start + (range.count - 1) * step + 1);
    lists.steps.push_back(step);
    lists.sizes.push_back(range.count);
  }
  return lists;
}

Slice sized_slice(const Shape& input, const Shape& begins, const Shape& sizes) {
  require_entry_per_axis(begins, input);
  require_entry_per_axis(sizes, input);
  Shape ends;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t room = begins[axis] >= 0 ? input[axis] - begins[axis] : -1;
    const int64_t size = sizes[axis] == -1 ? room : sizes[axis];
    require(size >= 0 && size <= room, "a slice of size {} from {} does not lie within {}", to_string(sizes),
            to_string(begins), to_string(input));
    ends.push_back(begins[axis] + size);
  }
  return over_all_axes(begins, ends, Shape(input.size(), 1));
}

Slice strided_slice(const Shape& input, Shape begins, Shape ends, const Shape& steps,
                    const SliceMasks& masks) {
  require_entry_per_axis(begins, input);
  require_entry_per_axis(ends, input);
  require_entry_per_axis(steps, input);
  constexpr int64_t kFar = std::numeric_limits<int32_t>::max();
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const bool forwards = steps[axis] > 0;
    require(forwards || !has_bit(masks.dropped, axis), "axis {} is dropped, so its stride must be positive",
            axis);
    if (has_bit(masks.from_start, axis)) begins[axis] = forwards ? 0 : -1;
    if (has_bit(masks.to_end, axis)) ends[axis] = forwards ? kFar : -kFar;
  }
  return over_all_axes(std::move(begins), std::move(ends), steps);
}

Shape without_dropped_axes(const Shape& sliced, const SliceMasks& masks) {
  Shape shape;
  for (size_t axis = 0; axis < sliced.size(); ++axis) {
    const bool dropped = has_bit(masks.dropped, axis);
    require(!dropped || sliced[axis] == 1, "axis {} is dropped, but has {} cells", axis, sliced[axis]);
    if (!dropped) shape.push_back(sliced[axis]);
  }
  return padded_to_rank(shape, 1);
}

std::vector<Slice> equal_parts(const Shape& input, int64_t axis, int64_t count) {
  axis = normalize_axis(axis, input.size());
  require(count > 0 && count <= input[axis] && input[axis] % count == 0,
          "axis {} of {} cannot be cut into {} equal parts", axis, to_string(input), count);
  require(static_cast<size_t>(count) <= kMaxNodes, "it makes {} parts; the limit is {}", count, kMaxNodes);
  const int64_t size = input[axis] / count;
  std::vector<Slice> parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back({{axis}, {i * size}, {(i + 1) * size}, {1}});
  return parts;
}

Shape pad_pairs(const Pad& pad) {
  Shape pairs;
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    pairs.insert(pairs.end(), {pad.before[axis], pad.after[axis]});
  }
  return pairs;
}

Pad pad_from_pairs(const Shape& pairs, size_t rank) {
  require(pairs.size() == 2 * rank && std::ranges::all_of(pairs, [](int64_t size) { return size >= 0; }),
          "the pads {} must be two sizes of 0 or more for each of {} axes", to_string(pairs), rank);
  Pad pad;
  for (size_t axis = 0; axis < rank; ++axis) {
    pad.before.push_back(pairs[2 * axis]);
    pad.after.push_back(pairs[2 * axis + 1]);
  }
  return pad;
}

bool pads_fit_window(const Pads& pads, Size2 kernel, Size2 dilations) {
  return std::max(pads.top, pads.bottom) < dilated_extent(kernel.height, dilations.height) &&
         std::max(pads.left, pads.right) < dilated_extent(kernel.width, dilations.width);
}

void require_pads_fit_window(const Pads& pads, Size2 kernel, Size2 dilations) {
  require(pads_fit_window(pads, kernel, dilations),
          "its pads (top {}, left {}, bottom {}, right {}) must be smaller than its window of {} by {}",
          pads.top, pads.left, pads.bottom, pads.right, kernel.height, kernel.width);
}

std::vector<int64_t> distinct_axes(std::vector<int64_t> axes, size_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return axes;
}

}  // namespace qport
