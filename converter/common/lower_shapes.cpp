#include <algorithm>
#include <cmath>
#include <cstring>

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

TensorId reshape_from_axis(Importer& build, TensorId x, Shape shape, size_t first_changed) {
  return build.add(reshape_rule(build.shape(x), std::move(shape), first_changed), {x});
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
Array arithmetic_sequence(T start, T limit, T step, DataType dtype) {
  require(step != 0, "the step of a range must not be 0");
  const double count = std::ceil((static_cast<double>(limit) - static_cast<double>(start)) / step);
  require(count <= kMaxTensorBytes, "a range of {} values is too long", count);
  Array sequence({dtype, {static_cast<int64_t>(std::max(count, 0.0))}});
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
  return reshape_from_axis(build, x, shape, shape.size());
}

TensorId squeeze(Importer& build, TensorId x, const std::vector<int64_t>& axes) {
  const Shape from = build.shape(x);
  std::vector<bool> dropped = mark_axes(axes, from.size());
  Shape to;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (axes.empty()) dropped[axis] = from[axis] == 1;
    require(!dropped[axis] || from[axis] == 1, "axis {} of {} cannot be dropped, since its size is not 1",
            axis, to_string(from));
    if (!dropped[axis]) to.push_back(from[axis]);
  }
  return reshape_from_axis(build, x, to, first_marked(dropped));
}

TensorId unsqueeze(Importer& build, TensorId x, const std::vector<int64_t>& axes) {
  const Shape from = build.shape(x);
  const std::vector<bool> added = mark_axes(axes, from.size() + axes.size());
  Shape to;
  auto next = from.begin();
  for (const bool is_new : added) to.push_back(is_new ? 1 : *next++);
  return reshape_from_axis(build, x, to, first_marked(added));
}

TensorId merge_axes(Importer& build, TensorId x, int64_t first, int64_t last) {
  Shape shape = build.shape(x);
  if (shape.empty()) return build.reshape(x, {1});
  first = normalize_axis(first, shape.size());
  last = normalize_axis(last, shape.size());
  require(first <= last, "the first axis to merge, {}, comes after the last, {}", first, last);
  shape[first] = element_count(std::span(shape).subspan(first, last - first + 1));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return reshape_from_axis(build, x, shape, first);
}

TensorId flatten(Importer& build, TensorId x, int64_t axis) {
  const Shape shape = build.shape(x);
  if (axis != std::ssize(shape)) axis = normalize_axis(axis, shape.size());
  const std::span sizes(shape);
  const Shape matrix = {element_count(sizes.first(axis)), element_count(sizes.subspan(axis))};
  return reshape_from_axis(build, x, matrix, axis == 1 ? 1 : 0);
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
  const int64_t length = build.shape(x)[axis];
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
  const TensorId sizes = build.integers(build.shape(x), dtype);
  build.mark_as_sizes(sizes);
  return sizes;
}

TensorId filled(Importer& build, const Shape& shape, const Array& value) {
  require(value.elements() == 1, "the value to fill with has {} elements, but must have one",
          value.elements());
  Array result({value.dtype(), shape, value.type().quant});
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
    return arithmetic_sequence(ends[0].values<T>()[0], ends[1].values<T>()[0], ends[2].values<T>()[0],
                               widest);
  };
  return cast(build, build.constant(widest == DataType::F32 ? sequence(float{}) : sequence(int64_t{})),
              dtype);
}

}  // namespace qport::lower
