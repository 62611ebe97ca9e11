// NumPy's .npy files.
#pragma once

#include <span>
#include <string>

#include "ir/array.h"
#include "support/files.h"

namespace qport {

bool looks_like_npy(const FileContent& content);

// Floats, integers or truth values of any width, byte order and axis order.
class NpyFile {
 public:
  explicit NpyFile(FileContent content);  // refuses a damaged file
  static NpyFile open(const Path& path);  // the same, by name

  const Shape& shape() const { return shape_; }
  bool holds_integers() const { return kind_ != 'f'; }
  bool holds_unsigned_bytes() const { return kind_ == 'u' && width_ == 1; }

  // Values in row-major order, from element `first` on. Integers refuse a value that is not a whole number.
  void read(int64_t first, std::span<float> values) const;
  void read(int64_t first, std::span<int64_t> values) const;

  // F32 for a file of floats, otherwise I64.
  Array read_all() const;

 private:
  void parse_header(std::string_view header);
  uint64_t stored_bits(int64_t element) const;
  double real_at(int64_t element) const;
  int64_t integer_at(int64_t element) const;

  FileContent content_;
  std::span<const std::byte> data_;
  Shape shape_;
  char kind_ = 'f';  // NumPy's letters: f, i, u or b
  size_t width_ = 4;
  bool big_endian_ = false;
  bool column_major_ = false;
};

// What precedes the bytes of a plain F32, I32 or I64 array in its file.
std::string npy_header(DataType dtype, const Shape& shape);

void write_npy(const Path& path, const Array& array);

}  // namespace qport
