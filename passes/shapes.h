// Orders of axes, and shapes as phones hold them, which is at rank 4 or less.
#pragma once

#include <vector>

#include "ir/types.h"

namespace qport {

inline constexpr size_t kDeviceRank = 4;

using AxisOrder = std::vector<int64_t>;

// NHWC axis i is NCHW axis kToNhwc[i], and NCHW axis i is NHWC axis kToNchw[i].
inline const AxisOrder kToNhwc = {0, 2, 3, 1};
inline const AxisOrder kToNchw = {0, 3, 1, 2};

// With leading axes of size 1, as broadcasting reads it.
Shape padded_to_rank(const Shape& shape, size_t rank);

// The same elements in the same order, with rank 1 to 4.
Shape device_shape(Shape shape);

// Entry i of the result is entry order[i].
Shape permuted(const Shape& values, const AxisOrder& order);

// Whether a transposition leaves every element in place, because it moves only axes of size 1.
bool keeps_element_order(const Shape& shape, AxisOrder order);

}  // namespace qport
