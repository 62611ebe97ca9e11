// Operators that only rearrange elements. Each describes a walk over its operand.
#include <algorithm>

#include "ir/element_copy.h"
#include "runtime/reference/parts.h"
#include "support/messages.h"

namespace qport::reference {
namespace {

TensorType with_shape(const Array& input, Shape shape) {
  return {input.dtype(), std::move(shape), input.type().quant};
}

int64_t wrapped(int64_t index, int64_t period) { return (index % period + period) % period; }

// Sees the input as `view`, and reads that with its axes in `order`.
Array transposed(const Array& input, const Shape& view, const std::vector<int64_t>& order,
                 const Shape& shape) {
  const Shape strides = row_major_strides(view);
  Walk walk;
  for (const int64_t axis : order) walk.push_back(strided_offsets(view[axis], strides[axis]));
  return collect_elements(input, walk, with_shape(input, shape));
}

// Along each axis, result index i reads input index source(axis, i).
template <class Source>
Array remapped(const Array& input, const Shape& shape, const Source& source) {
  const Shape strides = row_major_strides(input.shape());
  Walk walk(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t i = 0; i < shape[axis]; ++i) walk[axis].push_back(source(axis, i) * strides[axis]);
  }
  return collect_elements(input, walk, with_shape(input, shape));
}

void paste(const Array& part, const Shape& corner, Array& whole) {
  const Shape strides = row_major_strides(whole.shape());
  Walk to;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    to.push_back(strided_offsets(part.shape()[axis], strides[axis], corner[axis] * strides[axis]));
  }
  copy_elements(part, strided_walk(part.shape(), row_major_strides(part.shape())), whole, to);
}

Array concat(const Concat& op, Operands parts, const Shape& shape) {
  Array whole(with_shape(parts[0], shape));
  Shape corner(shape.size());
  for (const Array& part : parts) {
    paste(part, corner, whole);
    corner[op.axis] += part.shape()[op.axis];
  }
  return whole;
}

int64_t padded_source(PadMode mode, int64_t index, int64_t size) {
  if (mode == PadMode::Wrap) return wrapped(index, size);
  if (mode == PadMode::Edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = 2 * (size - 1);
  return std::min(wrapped(index, period), period - wrapped(index, period));
}

Array pad(const Pad& op, const Array& input, const Shape& shape) {
  Shape kept = input.shape();
  Shape corner(kept.size());
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    kept[axis] += std::min<int64_t>(op.before[axis], 0) + std::min<int64_t>(op.after[axis], 0);
    corner[axis] = std::max<int64_t>(op.before[axis], 0);
  }
  const Array cropped =
      remapped(input, kept, [&](size_t axis, int64_t i) { return i + corner[axis] - op.before[axis]; });
  if (op.mode != PadMode::Constant) {
    return remapped(cropped, shape, [&](size_t axis, int64_t i) {
      return padded_source(op.mode, i - corner[axis], kept[axis]);
    });
  }
  Array fill = Array::scalar(op.value);
  if (input.type().quantized()) {
    fill = quantize(fill, input.dtype(), input.type().quant);
  } else if (input.dtype() != DataType::F32) {
    fill = Array::integers({input.dtype()}, fill.to_integers());
  }
  Array whole = broadcast(fill, shape);
  paste(cropped, corner, whole);
  return whole;
}

Array gather(const Gather& op, const Array& input, const Array& indices, const Shape& shape) {
  const auto [outer, size, inner] = split_at(input.shape(), op.axis);
  AxisOffsets chosen = indices.to_integers();
  for (int64_t& index : chosen) {
    require(index >= -size && index < size, "index {} is outside an axis of size {}", index, size);
    index = wrapped(index, size) * inner;
  }
  return collect_elements(input, {strided_offsets(outer, size * inner), chosen, strided_offsets(inner, 1)},
                          with_shape(input, shape));
}

}  // namespace

Array broadcast(const Array& input, const Shape& shape) {
  if (input.shape() == shape) return input;
  return collect_elements(input, strided_walk(shape, broadcast_strides(input.shape(), shape.size())),
                          with_shape(input, shape));
}

Array move_data(const Movement& op, Operands in, const Shape& shape) {
  const Array& x = in[0];
  const Shape& from = x.shape();
  return std::visit(
      Overloaded{
          [&](const Transpose& typed) { return transposed(x, from, typed.order, shape); },
          [&](const Concat& typed) { return concat(typed, in, shape); },
          [&](const Pad& typed) { return pad(typed, x, shape); },
          [&](const Gather& typed) { return gather(typed, x, in[1], shape); },
          [&](const Tile&) {
            return remapped(x, shape, [&](size_t axis, int64_t i) { return i % from[axis]; });
          },
          [&](const Slice& typed) {
            const std::vector<SliceRange> ranges = resolve_slice(typed, from);
            return remapped(
                x, shape, [&](size_t axis, int64_t i) { return ranges[axis].start + i * ranges[axis].step; });
          },
          [&](const DepthToSpace& typed) {
            const int64_t block = typed.block;
            return typed.channels_first ? transposed(x, {from[0], shape[1], block, block, from[2], from[3]},
                                                     {0, 1, 4, 2, 5, 3}, shape)
                                        : transposed(x, {from[0], block, block, shape[1], from[2], from[3]},
                                                     {0, 3, 4, 1, 5, 2}, shape);
          },
          [&](const SpaceToDepth& typed) {
            const Shape view = {from[0], from[1], shape[2], typed.block, shape[3], typed.block};
            return transposed(x, view, {0, 3, 5, 1, 2, 4}, shape);
          },
          [&](const ChannelShuffle& typed) {
            const Shape view = {from[0], typed.groups, from[1] / typed.groups, split_at(from, 1).inner};
            return transposed(x, view, {0, 2, 1, 3}, shape);
          },
          [&](const Reshape&) { return x.reshaped(shape); },
      },
      op);
}

}  // namespace qport::reference
