#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "converter/common/lowerings.h"
#include "ir/geometry.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

// At most `copies` leading sizes become kCopy. If only one other size is above 1, it becomes kRemaining.
Reshape reshape_rule(const Shape& from, Shape to, size_t copies) {
  if (element_count(from) == 0 || element_count(from) != element_count(to)) {
    return {std::move(to), /*literal_zero=*/true};
  }
  size_t axis = 0;
  for (; axis < std::min({copies, from.size(), to.size()}) && from[axis] == to[axis]; ++axis) {
    to[axis] = Reshape::kCopy;
  }
  const auto is_long = [](int64_t size) { return size > 1; };
  if (std::ranges::count_if(to, is_long) == 1) *std::ranges::find_if(to, is_long) = Reshape::kRemaining;
  return {std::move(to)};
}

// Axis i of the result is made of the next merged[i] axes of x.
TensorId regroup(Importer& build, TensorId x, const std::vector<int64_t>& merged, size_t first_changed) {
  const Shape from = build.peek(x).shape;
  std::span<const int64_t> left = from;
  Shape to;
  for (const int64_t count : merged) {
    to.push_back(element_count(left.first(count)));
    left = left.subspan(count);
  }
  const TensorId result = build.add(reshape_rule(from, to, first_changed), {x});
  build.sizes().note_regrouped(result, merged);
  return result;
}

std::vector<bool> mark_axes(const std::vector<int64_t>& axes, size_t rank) {
  std::vector<bool> marked(rank);
  for (const int64_t axis : axes) {
    const int64_t index = normalize_axis(axis, rank);
    require(!marked[index], "the axes {} name one axis twice", to_string(axes));
    marked[index] = true;
  }
  return marked;
}

size_t first_marked(const std::vector<bool>& marked) {
  return std::find(marked.begin(), marked.end(), true) - marked.begin();
}

template <class T>
Array arithmetic_sequence(const Importer& build, T start, T limit, T step, DataType dtype) {
  require(step != 0, "the step of a range must not be 0");
  const double count = std::ceil((static_cast<double>(limit) - static_cast<double>(start)) / step);
  require(count <= kMaxTensorBytes, "a range of {} values is too long", count);
  const TensorType type = {dtype, {static_cast<int64_t>(std::max(count, 0.0))}};
  build.require_room_for(type);
  Array sequence(type);
  T next = start;
  const std::span<T> values = sequence.mutable_values<T>();
  for (size_t index = 0; index < values.size(); ++index) {
    if (index > 0) next = std::is_integral_v<T> ? next + step : start + static_cast<T>(index) * step;
    values[index] = next;
  }
  return sequence;
}

}  // namespace

TensorId reshape(Importer& build, TensorId x, const Shape& shape) {
  return build.add(reshape_rule(build.shape(x), shape, shape.size()), {x});
}

TensorId reshape_to(Importer& build, TensorId x, TensorId sizes, bool literal_zero) {
  const bool followed = build.follows_sizes(sizes) && !build.is_constant(x);
  Reshape op{followed ? build.peek_value(sizes)->to_integers() : build.known_integers(sizes, "the shape")};
  op.literal_zero = literal_zero && std::ranges::count(op.shape, 0) > 0;
  const Shape from = build.peek(x).shape;
  if (!followed) {
    return !op.literal_zero && op.shape == Shape(from.size(), Reshape::kCopy) ? x : build.add(op, {x});
  }
  const size_t common = op.literal_zero ? 0 : std::min(from.size(), op.shape.size());
  for (size_t axis = 0; axis < common && op.shape[axis] == from[axis]; ++axis)
    op.shape[axis] = Reshape::kCopy;
  const TensorId result = build.add(op, {x});
  build.sizes().note_followed(result, sizes);
  return result;
}

TensorId reshape_like(Importer& build, TensorId x, TensorId model) {
  return reshape_to(build, x, shape_of(build, model), /*literal_zero=*/true);
}

TensorId squeeze(Importer& build, TensorId x, const std::vector<int64_t>& axes) {
  const Shape from = axes.empty() ? build.shape(x) : build.peek(x).shape;
  std::vector<bool> dropped = mark_axes(axes, from.size());
  std::vector<int64_t> merged;
  int64_t taken = 0;  // a dropped axis goes with the next one that stays
  for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (axes.empty()) dropped[axis] = from[axis] == 1;
    require(!dropped[axis] || build.size(x, axis) == 1,
            "axis {} of {} cannot be dropped, since its size is not 1", axis, to_string(from));
    ++taken;
    if (!dropped[axis]) merged.push_back(std::exchange(taken, 0));
  }
  return regroup(build, x, merged, first_marked(dropped));
}

TensorId unsqueeze(Importer& build, TensorId x, const std::vector<int64_t>& axes) {
  const std::vector<bool> added = mark_axes(axes, build.rank(x) + axes.size());
  std::vector<int64_t> merged;
  merged.reserve(added.size());
  for (const bool is_new : added) merged.push_back(is_new ? 0 : 1);
  return regroup(build, x, merged, first_marked(added));
}

TensorId merge_axes(Importer& build, TensorId x, int64_t first, int64_t last) {
  const int64_t rank = build.rank(x);
  if (rank == 0) return build.reshape(x, {1});
  first = normalize_axis(first, rank);
  last = normalize_axis(last, rank);
  require(first <= last, "the first axis to merge, {}, comes after the last, {}", first, last);
  std::vector<int64_t> merged(rank - (last - first), 1);
  merged[first] = last - first + 1;
  return regroup(build, x, merged, first);
}

TensorId flatten(Importer& build, TensorId x, int64_t axis) {
  const int64_t rank = build.rank(x);
  if (axis != rank) axis = normalize_axis(axis, rank);
  return regroup(build, x, {axis, rank - axis}, axis == 1 ? 1 : 0);
}

TensorId expand(Importer& build, TensorId x, const Shape& shape) {
  Shape from = build.shape(x);
  check_type({.dtype = DataType::QS8, .shape = shape});
  const Shape to = broadcast_shapes(from, shape);
  from.insert(from.begin(), to.size() - from.size(), 1);
  Tile tile;
  for (size_t axis = 0; axis < to.size(); ++axis) tile.repeats.push_back(from[axis] == 1 ? to[axis] : 1);
  return build.add(tile, {build.reshape(x, from)});
}

std::vector<TensorId> split(Importer& build, TensorId x, int64_t axis, const std::vector<int64_t>& sizes) {
  axis = normalize_axis(axis, build.rank(x));
  const int64_t length = build.size(x, axis);
  std::vector<TensorId> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > length - start) break;
    parts.push_back(build.slice(x, axis, start, start + size));
    start += size;
  }
  require(parts.size() == sizes.size() && start == length,
          "the parts {} do not make up the {} cells of axis {}", to_string(sizes), length, axis);
  return parts;
}

TensorId shape_of(Importer& build, TensorId x, DataType dtype) {
  const TensorId sizes = build.integers(build.peek(x).shape, dtype);
  if (!build.is_constant(x)) build.sizes().note_sizes(sizes, x);
  return sizes;
}

TensorId filled(Importer& build, const Shape& shape, const Array& value) {
  require(value.elements() == 1, "the value to fill with has {} elements, but must have one",
          value.elements());
  const TensorType type = {value.dtype(), shape, value.type().quant};
  build.require_room_for(type);
  Array result(type);
  const std::span<const std::byte> element = value.bytes();
  const std::span<std::byte> bytes = result.mutable_bytes();
  for (size_t at = 0; at < bytes.size(); at += element.size()) {
    std::memcpy(&bytes[at], element.data(), element.size());
  }
  return build.constant(std::move(result));
}

TensorId range(Importer& build, TensorId start, TensorId limit, TensorId step) {
  const DataType dtype = build.dtype(start);
  const DataType widest = dtype == DataType::F32 ? DataType::F32 : DataType::I64;
  std::vector<Array> ends;
  for (const TensorId id : {start, limit, step}) {
    ends.push_back(build.known(cast(build, id, widest), "a range's start, limit or step"));
    require(ends.back().elements() == 1, "a range's start, limit and step must be single values");
  }
  const auto sequence = [&]<class T>(T) {
    return arithmetic_sequence(build, ends[0].values<T>()[0], ends[1].values<T>()[0], ends[2].values<T>()[0],
                               widest);
  };
  return cast(build, build.constant(widest == DataType::F32 ? sequence(float{}) : sequence(int64_t{})),
              dtype);
}

}  // namespace qport::lower
