#include "ir/element_copy.h"

#include <algorithm>

namespace qport {
namespace {

template <class T>
void copy_along(const T* source, std::span<const AxisOffsets> from, T* destination,
                std::span<const AxisOffsets> to) {
  if (from.empty()) {
    *destination = *source;
    return;
  }
  const int64_t* reads = from[0].data();
  const int64_t* writes = to[0].data();
  const size_t count = from[0].size();
  if (from.size() == 1) {
    for (size_t i = 0; i < count; ++i) destination[writes[i]] = source[reads[i]];
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    copy_along(source + reads[i], from.subspan(1), destination + writes[i], to.subspan(1));
  }
}

}  // namespace

AxisOffsets strided_offsets(int64_t count, int64_t stride, int64_t first) {
  AxisOffsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = first + i * stride;
  return offsets;
}

Walk strided_walk(const Shape& counts, const Shape& strides) {
  Walk walk;
  for (size_t axis = 0; axis < counts.size(); ++axis)
    walk.push_back(strided_offsets(counts[axis], strides[axis]));
  return walk;
}

void copy_elements(const Array& source, std::span<const AxisOffsets> from, Array& destination,
                   std::span<const AxisOffsets> to) {
  if (std::ranges::any_of(from, &AxisOffsets::empty)) return;
  with_storage_type(source.dtype(), [&]<class T>(T) {
    copy_along(source.values<T>().data(), from, destination.mutable_values<T>().data(), to);
  });
}

Array collect_elements(const Array& source, const Walk& from, TensorType type) {
  Shape counts;
  for (const AxisOffsets& axis : from) counts.push_back(std::ssize(axis));
  Array collected(std::move(type));
  copy_elements(source, from, collected, strided_walk(counts, row_major_strides(counts)));
  return collected;
}

}  // namespace qport
