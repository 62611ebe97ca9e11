// Operators that name axes, in the forms that both targets' formats use.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/attributes.h"
#include "passes/shapes.h"

namespace qport {

// A slice as one entry for every axis. Steps are positive.
struct SliceLists {
  Shape begins;
  Shape ends;
  Shape steps;
  Shape sizes;
};
SliceLists slice_lists(const Slice& slice, const Shape& input);

// A size of -1 runs to the end. Refuses what does not lie within the input.
Slice sized_slice(const Shape& input, const Shape& begins, const Shape& sizes);

// Bit i of a mask stands for axis i.
struct SliceMasks {
  int64_t from_start = 0;
  int64_t to_end = 0;
  int64_t dropped = 0;
};
Slice strided_slice(const Shape& input, Shape begins, Shape ends, const Shape& steps,
                    const SliceMasks& masks);
Shape without_dropped_axes(const Shape& sliced, const SliceMasks& masks);

// Cuts an axis into equal parts.
std::vector<Slice> equal_parts(const Shape& input, int64_t axis, int64_t count);

// Pads as (before, after) for each axis in turn.
Shape pad_pairs(const Pad& pad);
Pad pad_from_pairs(const Shape& pairs, size_t rank);

// Whether each window that lies within the pads also covers some of the input.
bool pads_fit_window(const Pads& pads, Size2 kernel, Size2 dilations = {});
void require_pads_fit_window(const Pads& pads, Size2 kernel, Size2 dilations = {});

// Counted from the front, in order, and each once.
std::vector<int64_t> distinct_axes(std::vector<int64_t> axes, size_t rank);

}  // namespace qport
