#include "ir/types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr std::array<DataTypeInfo, 9> kDataTypes = {{
    {"F32", 32, 4, false, 0, 0},
    {"I32", 32, 4, false, 0, 0},
    {"I64", 64, 8, false, 0, 0},
    {"QS8", 8, 1, true, -128, 127},
    {"QU8", 8, 1, true, 0, 255},
    {"QS4", 4, 1, true, -8, 7},
    {"QU4", 4, 1, true, 0, 15},
    {"QS16", 16, 2, true, -32768, 32767},
    {"QS32", 32, 4, true, std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()},
}};

// An empty tensor is held to the limit too, so that products of its other sizes cannot overflow.
void check_size(const Shape& shape, DataType dtype) {
  auto bytes = static_cast<int64_t>(info(dtype).bytes);
  for (const int64_t size : shape) {
    if (size < 0) refuse("shape {} has a negative size", to_string(shape));
    if (size > kMaxTensorBytes / bytes) {
      refuse("a tensor of shape {} is past the limit of {} bytes", to_string(shape), kMaxTensorBytes);
    }
    bytes *= std::max<int64_t>(size, 1);
  }
}

void check_layout(const TensorType& type) {
  const Layout& layout = type.layout;
  require(type.rank() == 4, "a tensor of rank {} can only have the plain layout", type.rank());
  require(std::ranges::is_permutation(layout.order, Layout{}.order) && layout.channel_block > 0 &&
              layout.output_block > 0,
          "the layout is malformed");
  check_size(stored_shape(type.shape, layout), type.dtype);
}

void check_quantization(const TensorType& type) {
  const Quantization& quant = type.quant;
  require(!quant.per_channel() || (quant.axis >= 0 && quant.axis < std::ssize(type.shape)),
          "quantization axis {} is outside a tensor of rank {}", quant.axis, type.rank());
  const int64_t channels = quantization_channels(type).size;
  require((quant.factors.empty() || std::ssize(quant.factors) == channels) &&
              (quant.zero_points.size() <= 1 || std::ssize(quant.zero_points) == channels),
          "{} scales and {} zero points do not fit {} channels", quant.factors.size(),
          quant.zero_points.size(), channels);
  const auto usable = [](float step) { return step > 0 && std::isnormal(step); };
  require(usable(quant.scale), "scale {} must be positive and finite", quant.scale);
  const DataTypeInfo& limits = info(type.dtype);
  for (int64_t c = 0; c < channels; ++c) {
    require(usable(quant.step(c)), "scale {} of channel {} must be positive and finite", quant.step(c), c);
    require(quant.zero_point(c) >= limits.lowest_code && quant.zero_point(c) <= limits.highest_code,
            "zero point {} is outside the range of {}", quant.zero_point(c), limits.name);
  }
}

}  // namespace

const DataTypeInfo& info(DataType type) {
  const auto index = static_cast<size_t>(type);
  if (index >= kDataTypes.size()) refuse("element type {} is unknown", index);
  return kDataTypes[index];
}

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) refuse("shape [{}] is too large", join(shape));
  }
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string to_string(const Shape& shape) { return text("[{}]", join(shape)); }

int64_t normalize_axis(int64_t axis, size_t rank) {
  const auto axes = static_cast<int64_t>(rank);
  require(axis >= -axes && axis < axes, "axis {} is outside a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + axes : axis;
}

AxisSplit split_at(const Shape& shape, int64_t axis) {
  const std::span sizes(shape);
  return {element_count(sizes.first(axis)), shape[axis], element_count(sizes.subspan(axis + 1))};
}

Quantization bias_quantization(const Quantization& source, const Quantization& filter) {
  return {.scale = source.scale * filter.scale, .factors = filter.factors};
}

size_t TensorType::bytes() const {
  return (layout.plain() ? elements() : element_count(stored_shape(shape, layout))) * info(dtype).bytes;
}

AxisSplit quantization_channels(const TensorType& type) {
  return type.quant.per_channel() ? split_at(type.shape, type.quant.axis) : AxisSplit{1, 1, type.elements()};
}

bool same_encoding(const TensorType& first, const TensorType& second) {
  if (first.dtype != second.dtype) return false;
  if (!first.quantized()) return true;
  if (first.quant.per_channel() || second.quant.per_channel()) return first.quant == second.quant;
  return first.quant.scale == second.quant.scale && first.quant.zero_point(0) == second.quant.zero_point(0);
}

void check_type(const TensorType& type) {
  require(type.rank() <= kMaxRank, "a tensor has rank {}; the limit is {}", type.rank(), kMaxRank);
  check_size(type.shape, type.dtype);
  if (!type.layout.plain()) check_layout(type);
  if (type.quantized()) {
    check_quantization(type);
  } else {
    require(type.quant == Quantization{}, "{} has a scale, but is not a quantized type",
            info(type.dtype).name);
  }
}

std::string to_string(const TensorType& type) {
  return text("{}{}{}", info(type.dtype).name, to_string(type.shape),
              type.layout.plain() ? "" : " " + to_string(type.layout));
}

}  // namespace qport
