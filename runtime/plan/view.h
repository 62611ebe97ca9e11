// Where a tensor's elements are. Slices, transposes and most reshapes only make a new view of the same bytes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/geometry.h"
#include "runtime/kernels/kernels.h"
#include "runtime/plan/memory.h"

namespace qport::runtime {

struct Address {
  Buffer* buffer = nullptr;
  int64_t offset = 0;

  std::byte* get() const { return buffer->data + offset; }
  bool operator==(const Address&) const = default;
};

// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int64_t>;

AxisOrder plain_order(size_t rank);
AxisOrder with_innermost(AxisOrder order, int64_t axis);
inline AxisOrder channels_last() { return {0, 2, 3, 1}; }

Shape dense_pitches(const TensorType& type, const AxisOrder& order);

struct View {
  Address address;
  TensorType type;  // its layout is always plain: the pitches say how it is stored
  Shape pitches;    // bytes from one index to the next, for each axis

  const Shape& shape() const { return type.shape; }
  int64_t element_bytes() const { return static_cast<int64_t>(info(type.dtype).bytes); }
  AxisOrder order() const;
  bool is_dense(const AxisOrder& order) const;
  bool is_contiguous_along(int64_t axis) const;
  // The distance between neighbours when all axes but one are read as a single axis, if that is constant.
  std::optional<int64_t> row_pitch(int64_t column_axis) const;

  View sliced(int64_t axis, SliceRange range) const;
  View transposed(const std::vector<int64_t>& order) const;
  View broadcast(const Shape& shape) const;
  // Nothing when the elements, or the channels' scales, would have to move.
  std::optional<View> reshaped(const Shape& shape) const;
  // The stored values without their meaning, which any reshape can keep.
  View codes() const;
};

// A feature map whose channels are contiguous.
struct Image {
  explicit Image(const View& view);

  std::byte* pixel(int64_t image, int64_t y, int64_t x) const {
    return address.get() + image * image_pitch + y * row_pitch + x * pixel_pitch;
  }

  Address address;
  kernels::Storage storage;
  int64_t element_bytes;
  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t pixel_pitch;
  int64_t row_pitch;
  int64_t image_pitch;
};

// The channels at the indices, in that order.
Quantization select_channels(const Quantization& quant, std::span<const int64_t> channels);

// Whether each code means the same in both, however their scales are written down.
bool same_meaning(const TensorType& first, const TensorType& second);

// Whether kernels can read the type as real values.
bool is_real(DataType type);
kernels::Storage storage_of(DataType type);
int64_t storage_bytes(kernels::Storage storage);

// Loops over several operands of one shape, outermost first.
struct LoopNest {
  Shape counts;
  std::vector<Shape> pitches;  // for each operand

  // Drops the axes of size 1, and joins neighbours that every operand steps through evenly.
  LoopNest(const Shape& shape, const AxisOrder& order, std::span<const Shape> operand_pitches);

  struct Loop {
    int64_t count = 1;
    Shape pitches;  // for each operand
  };
  // With no loops left, gives one that runs once.
  Loop take(size_t index);
  Loop take_innermost() { return take(counts.size() - 1); }

  int64_t iterations() const { return element_count(counts); }
  int64_t offset(size_t operand, int64_t iteration) const;
};

}  // namespace qport::runtime
