#include "ir/array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

#include "ir/element_copy.h"
#include "ir/rounding.h"
#include "support/files.h"
#include "support/messages.h"

namespace qport {
namespace {

std::shared_ptr<std::byte> allocate(size_t size) {
  constexpr std::align_val_t kAlignment{Array::kAlignment};
  return {static_cast<std::byte*>(::operator new(size, kAlignment)),
          [](std::byte* block) { ::operator delete(block, kAlignment); }};
}

void check_byte_count(const TensorType& type, size_t bytes) {
  check_type(type);
  if (bytes != type.bytes())
    refuse("{} takes {} bytes, but there are {}", to_string(type), type.bytes(), bytes);
}

// Calls visit(first, end, channel) for each run of elements that share a scale.
template <class Visitor>
void for_each_channel_run(const TensorType& type, const Visitor& visit) {
  const AxisSplit split = quantization_channels(type);
  for (int64_t run = 0; run < split.outer * split.size; ++run) {
    visit(run * split.inner, (run + 1) * split.inner, run % split.size);
  }
}

// Float32 has too few bits for these codes.
int32_t round_to_wide_code(float value, float step, int32_t zero_point) {
  const DataTypeInfo& limits = info(DataType::QS32);
  const int64_t code = truncate_to_integer(std::nearbyint(double{value} / step) + zero_point);
  return static_cast<int32_t>(std::clamp<int64_t>(code, limits.lowest_code, limits.highest_code));
}

}  // namespace

Array::Array(TensorType type) : type_(std::move(type)), writable_(true) {
  check_type(type_);
  const std::shared_ptr<std::byte> storage = allocate(type_.bytes());
  std::memset(storage.get(), 0, type_.bytes());
  bytes_ = {storage.get(), type_.bytes()};
  owner_ = storage;
}

Array::Array(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : type_(std::move(type)), bytes_(bytes), owner_(std::move(owner)) {
  check_byte_count(type_, bytes.size());
}

Array Array::copy_of(TensorType type, std::span<const std::byte> bytes) {
  check_byte_count(type, bytes.size());
  const std::shared_ptr<std::byte> storage = allocate(bytes.size());
  if (!bytes.empty()) std::memcpy(storage.get(), bytes.data(), bytes.size());
  Array array(std::move(type), {storage.get(), bytes.size()}, storage);
  array.writable_ = true;
  return array;
}

Array Array::borrow(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  return {std::move(type), bytes, std::move(owner)};
}

Array Array::floats(Shape shape, std::span<const float> values) {
  return copy_of({.shape = std::move(shape)}, std::as_bytes(values));
}

Array Array::floats(Shape shape, std::initializer_list<float> values) {
  return floats(std::move(shape), std::span(values.begin(), values.size()));
}

Array Array::integers(TensorType type, std::span<const int64_t> values) {
  check_byte_count(type, values.size() * info(type.dtype).bytes);
  Array array(std::move(type));
  with_storage_type(array.dtype(), [&]<class T>(T) {
    std::ranges::transform(values, array.mutable_values<T>().begin(),
                           [](int64_t v) { return static_cast<T>(v); });
  });
  return array;
}

std::span<std::byte> Array::mutable_bytes() {
  if (!writable_ || owner_.use_count() > 1) *this = copy_of(type_, bytes_);
  return {const_cast<std::byte*>(bytes_.data()), bytes_.size()};
}

std::vector<int64_t> Array::to_integers() const {
  if (dtype() != DataType::F32) {
    return with_storage_type(
        dtype(), [&]<class T>(T) { return std::vector<int64_t>(values<T>().begin(), values<T>().end()); });
  }
  std::vector<int64_t> integers(values<float>().size());
  std::ranges::transform(values<float>(), integers.begin(), truncate_to_integer);
  return integers;
}

Array Array::viewed_as(TensorType type) const {
  Array view(std::move(type), bytes_, owner_);
  view.writable_ = writable_;
  return view;
}

Array Array::reshaped(Shape shape) const {
  return in_layout({}).viewed_as({dtype(), std::move(shape), type_.quant});
}

Array Array::in_layout(const Layout& layout) const {
  if (layout == type_.layout) return *this;
  Array moved({dtype(), shape(), type_.quant, layout});
  copy_elements(*this, stored_offsets(shape(), type_.layout), moved, stored_offsets(shape(), layout));
  return moved;
}

void Array::release_pages() const { qport::release_pages(bytes_, owner_); }

bool Array::operator==(const Array& other) const {
  return type_ == other.type_ &&
         (bytes_.empty() || std::memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0);
}

int64_t truncate_to_integer(double value) {
  constexpr double kLargest = 0x1.fffffffffffffp62;
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -kLargest, kLargest));
}

Array dequantize(const Array& array) {
  Array plain = array.in_layout({});
  if (plain.dtype() == DataType::F32) return plain;
  Array result({.shape = plain.shape()});
  const std::span<float> reals = result.mutable_values<float>();
  const Quantization& quant = plain.type().quant;
  with_storage_type(plain.dtype(), [&]<class T>(T) {
    const std::span<const T> codes = plain.values<T>();
    for_each_channel_run(plain.type(), [&](int64_t first, int64_t end, int64_t channel) {
      const float step = quant.step(channel);
      const int64_t zero_point = quant.zero_point(channel);
      for (int64_t i = first; i < end; ++i) reals[i] = static_cast<float>(codes[i] - zero_point) * step;
    });
  });
  return result;
}

Array quantize(const Array& floats, DataType dtype, const Quantization& quant) {
  Array result({dtype, floats.shape(), quant});
  const std::span<const float> reals = floats.values<float>();
  const int32_t lowest = info(dtype).lowest_code;
  const int32_t highest = info(dtype).highest_code;
  with_storage_type(dtype, [&]<class T>(T) {
    const std::span<T> codes = result.mutable_values<T>();
    for_each_channel_run(result.type(), [&](int64_t first, int64_t end, int64_t channel) {
      const float step = quant.step(channel);
      const float inverse_step = 1 / step;
      const int32_t zero_point = quant.zero_point(channel);
      for (int64_t i = first; i < end; ++i) {
        codes[i] = static_cast<T>(sizeof(T) > 2
                                      ? round_to_wide_code(reals[i], step, zero_point)
                                      : round_to_code(reals[i] * inverse_step, zero_point, lowest, highest));
      }
    });
  });
  return result;
}

}  // namespace qport
