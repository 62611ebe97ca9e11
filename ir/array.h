// A tensor's value: a type and its bytes. Copies are cheap, and share the bytes until one is written to.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "ir/types.h"

namespace qport {

class Array {
 public:
  static constexpr size_t kAlignment = 64;

  Array() : Array(TensorType{.shape = {0}}) {}
  explicit Array(TensorType type);  // zero bytes; the type is checked before anything is allocated

  static Array copy_of(TensorType type, std::span<const std::byte> bytes);
  // No copy is made. The bytes must be aligned for the element type, and live as long as `owner` does, or
  // with no owner, as long as the array is used.
  static Array borrow(TensorType type, std::span<const std::byte> bytes,
                      std::shared_ptr<const void> owner = {});

  static Array floats(Shape shape, std::span<const float> values);
  static Array floats(Shape shape, std::initializer_list<float> values);
  static Array scalar(float value) { return floats({}, {value}); }
  // For any integer or quantized type. The values are stored as they are, and must fit.
  static Array integers(TensorType type, std::span<const int64_t> values);

  const TensorType& type() const { return type_; }
  DataType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t elements() const { return type_.elements(); }

  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<std::byte> mutable_bytes();

  // T must be the storage type.
  template <class T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  std::span<T> mutable_values() {
    return {reinterpret_cast<T*>(mutable_bytes().data()), bytes_.size() / sizeof(T)};
  }

  // Integers or codes as stored, widened. Floats are truncated.
  std::vector<int64_t> to_integers() const;

  // The same bytes under another type of the same size.
  Array viewed_as(TensorType type) const;
  Array reshaped(Shape shape) const;

  // The same values stored another way.
  Array in_layout(const Layout& layout) const;

  // Where the bytes lie in a mapped file, they take no memory until they are read again.
  void release_pages() const;

  bool operator==(const Array& other) const;

 private:
  Array(TensorType type, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  TensorType type_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  bool writable_ = false;
};

// Toward zero, without the undefined cases of a cast: it saturates, and NaN gives 0.
int64_t truncate_to_integer(double value);

// Real values as plain F32, from any type.
Array dequantize(const Array& array);

// Plain F32 values as codes of a quantized type: multiplied by the inverse step, ties to even, saturated.
Array quantize(const Array& floats, DataType dtype, const Quantization& quant);

}  // namespace qport
