// One copy loop for everything that rearranges elements: layouts, transposes, slices, pads and broadcasts.
#pragma once

#include <span>
#include <vector>

#include "ir/array.h"

namespace qport {

// A walk over part of an array. The element at (i, j, ...) is stored at offsets[0][i] + offsets[1][j] + ...
using AxisOffsets = std::vector<int64_t>;
using Walk = std::vector<AxisOffsets>;

AxisOffsets strided_offsets(int64_t count, int64_t stride, int64_t first = 0);
Walk strided_walk(const Shape& counts, const Shape& strides);

// Both walks have the same counts, and both arrays the same element size.
void copy_elements(const Array& source, std::span<const AxisOffsets> from, Array& destination,
                   std::span<const AxisOffsets> to);

// The elements along the walk, in order, as an array of that type.
Array collect_elements(const Array& source, const Walk& from, TensorType type);

}  // namespace qport
