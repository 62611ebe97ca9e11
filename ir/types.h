// Element types, shapes, quantization parameters and the type of a tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/layout.h"

namespace qport {

// The order of every enum in ir/ is part of the .qpm format: append, never reorder.
// Truth values are I32 0 and 1. In memory a 4-bit code takes a byte; only the file packs two into one.
enum class DataType : uint8_t { F32, I32, I64, QS8, QU8, QS4, QU4, QS16, QS32 };

struct DataTypeInfo {
  std::string_view name;
  int bits;
  size_t bytes;
  bool quantized;
  int32_t lowest_code;  // the limits are for quantized types only
  int32_t highest_code;
};

const DataTypeInfo& info(DataType type);
inline bool is_quantized(DataType type) { return info(type).quantized; }

// Calls visit(T{}) with the C++ type that stores one element.
template <class Visitor>
decltype(auto) with_storage_type(DataType type, Visitor&& visit) {
  switch (type) {
    case DataType::F32: return visit(float{});
    case DataType::I64: return visit(int64_t{});
    case DataType::QS8:
    case DataType::QS4: return visit(int8_t{});
    case DataType::QU8:
    case DataType::QU4: return visit(uint8_t{});
    case DataType::QS16: return visit(int16_t{});
    case DataType::I32:
    case DataType::QS32: break;
  }
  return visit(int32_t{});
}

using Shape = std::vector<int64_t>;

int64_t element_count(std::span<const int64_t> shape);
Shape row_major_strides(const Shape& shape);
std::string to_string(const Shape& shape);  // "[1, 3, 224, 224]"

// Turns an axis that may count from the end into one in [0, rank), or refuses it.
int64_t normalize_axis(int64_t axis, size_t rank);

// A shape seen as [outer, size, inner] around one axis.
struct AxisSplit {
  int64_t outer;
  int64_t size;
  int64_t inner;
};
AxisSplit split_at(const Shape& shape, int64_t axis);

// Code q in channel c means scale * factor(c) * (q - zero_point(c)).
// A layer (ConvBias, Deconv, Dense) reads its source without the factors: they are folded into its filter.
struct Quantization {
  float scale = 1;
  std::vector<float> factors;        // none (all 1), or one per channel
  std::vector<int32_t> zero_points;  // none (all 0), one for the tensor, or one per channel
  int64_t axis = 0;                  // where the channels are; 0 unless per_channel()

  float factor(int64_t channel) const { return factors.empty() ? 1 : factors[channel]; }
  float step(int64_t channel) const { return scale * factor(channel); }
  int32_t zero_point(int64_t channel) const {
    return zero_points.empty() ? 0 : zero_points[zero_points.size() == 1 ? 0 : channel];
  }
  bool per_channel() const { return !factors.empty() || zero_points.size() > 1; }
  bool operator==(const Quantization&) const = default;
};

// A bias's quantization under the rule bias_scale = src_scale * filter_scale.
Quantization bias_quantization(const Quantization& source, const Quantization& filter);

// The shape is always the logical one (NCHW for feature maps); the layout says how it is stored.
struct TensorType {
  DataType dtype = DataType::F32;
  Shape shape;
  Quantization quant;
  Layout layout;

  bool quantized() const { return is_quantized(dtype); }
  size_t rank() const { return shape.size(); }
  int64_t elements() const { return element_count(shape); }
  size_t bytes() const;  // as stored, with the layout's padding
  bool operator==(const TensorType&) const = default;
};

// The shape around the quantization's channel axis; one channel when it is per tensor.
AxisSplit quantization_channels(const TensorType& type);

// Whether equal codes mean equal values in both types.
bool same_encoding(const TensorType& first, const TensorType& second);

// Refuses negative sizes, sizes past the limits, and quantization or a layout that does not fit the shape.
void check_type(const TensorType& type);

std::string to_string(const TensorType& type);  // "QS8[1, 3, 224, 224]"

}  // namespace qport
