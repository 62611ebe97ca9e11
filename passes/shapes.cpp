#include "passes/shapes.h"

#include <algorithm>

namespace qport {

Shape padded_to_rank(const Shape& shape, size_t rank) {
  Shape padded(std::max(rank, shape.size()), 1);
  std::ranges::copy_backward(shape, padded.end());
  return padded;
}

Shape device_shape(Shape shape) {
  while (shape.size() > kDeviceRank) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
  }
  return padded_to_rank(shape, 1);
}

Shape permuted(const Shape& values, const AxisOrder& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

bool keeps_element_order(const Shape& shape, AxisOrder order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(order);
}

}  // namespace qport
