#include "evaluation/samples/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr size_t kHeaderAlignment = 64;

uint64_t little_endian(std::span<const std::byte> bytes) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

// The header is a Python dictionary. Gives what follows a key and its colon.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t at = header.find_first_not_of(": ", header.find(':', header.find(key)));
  require(at != std::string_view::npos, "its header has no '{}'", key);
  return header.substr(at);
}

Shape parse_shape(std::string_view tuple) {
  require(tuple.starts_with('(') && tuple.find(')') != std::string_view::npos, "its header has no shape");
  constexpr std::string_view kBetweenSizes = "(, L";
  Shape shape;
  for (size_t at = tuple.find_first_not_of(kBetweenSizes); tuple[at] != ')';) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(&tuple[at], tuple.data() + tuple.size(), size);
    require(error == std::errc{} && size >= 0, "its header has a damaged shape");
    require(shape.size() < kMaxRank, "it has more than the limit of {} axes", kMaxRank);
    shape.push_back(size);
    at = tuple.find_first_not_of(kBetweenSizes, end - tuple.data());
  }
  return shape;
}

double from_half(uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

bool looks_like_npy(const FileContent& content) { return content.text().starts_with(kMagic); }

NpyFile::NpyFile(FileContent content) : content_(std::move(content)) {
  const std::string_view file = content_.text();
  require(!file.starts_with("PK"), "it is a .npz archive; save each array with numpy.save");
  require(looks_like_npy(content_), "it is not a .npy file");
  const size_t length_at = kMagic.size() + kVersionBytes;
  require(file.size() >= length_at + sizeof(uint32_t), "it is cut off in its header");
  const size_t length_bytes = file[kMagic.size()] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  const size_t length = little_endian(content_.bytes.subspan(length_at, length_bytes));
  const size_t header_at = length_at + length_bytes;
  require(length <= file.size() - header_at, "it is cut off in its header");
  parse_header(file.substr(header_at, length));
  data_ = content_.bytes.subspan(header_at + length);

  // Sizes of zero are left out, so that no product of the others can overflow.
  auto bytes = static_cast<double>(width_);
  for (const int64_t size : shape_) bytes *= static_cast<double>(std::max<int64_t>(size, 1));
  require(bytes <= kMaxFileBytes, "its shape {} needs more than the limit of {} bytes", to_string(shape_),
          kMaxFileBytes);
  const size_t needed = element_count(shape_) * width_;
  require(data_.size() >= needed, "it is cut off: the shape {} needs {} bytes, and there are {}",
          to_string(shape_), needed, data_.size());
}

NpyFile NpyFile::open(const Path& path) {
  FileContent content = read_file(path);
  return within(path.string(), [&] { return NpyFile(std::move(content)); });
}

void NpyFile::parse_header(std::string_view header) {
  std::string_view type = after_key(header, "descr").substr(1);
  type = type.substr(0, type.find_first_of("'\""));
  constexpr std::string_view kKnown = " f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1 ";
  require(type.size() == 3 && kKnown.find(text(" {} ", type.substr(1))) != std::string_view::npos,
          "its elements, of type '{}', are not plain numbers; save it as float32", type.substr(0, 16));
  big_endian_ = type[0] == '>';
  kind_ = type[1];
  width_ = type[2] - '0';
  column_major_ = after_key(header, "fortran_order").starts_with("True");
  shape_ = parse_shape(after_key(header, "shape"));
}

uint64_t NpyFile::stored_bits(int64_t element) const {
  int64_t position = element;
  if (column_major_) {
    position = 0;
    for (auto size = shape_.rbegin(); size != shape_.rend(); element /= *size++) {
      position = position * *size + element % *size;
    }
  }
  const uint64_t bits = little_endian(data_.subspan(position * width_, width_));
  return big_endian_ ? __builtin_bswap64(bits) >> (64 - 8 * width_) : bits;
}

double NpyFile::real_at(int64_t element) const {
  if (kind_ != 'f') return static_cast<double>(integer_at(element));
  const uint64_t bits = stored_bits(element);
  if (width_ == sizeof(double)) return std::bit_cast<double>(bits);
  return width_ == sizeof(float) ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : from_half(bits);
}

int64_t NpyFile::integer_at(int64_t element) const {
  const size_t unused = kind_ == 'i' ? 64 - 8 * width_ : 0;
  return static_cast<int64_t>(stored_bits(element) << unused) >> unused;
}

void NpyFile::read(int64_t first, std::span<float> values) const {
  if (kind_ == 'f' && width_ == sizeof(float) && !big_endian_ && !column_major_) {
    if (!values.empty()) std::memcpy(values.data(), &data_[first * width_], values.size_bytes());
    return;
  }
  for (float& value : values) value = static_cast<float>(real_at(first++));
}

void NpyFile::read(int64_t first, std::span<int64_t> values) const {
  for (int64_t& value : values) {
    if (kind_ != 'f') {
      value = integer_at(first++);
      continue;
    }
    const double real = real_at(first++);
    if (real != std::trunc(real) || std::abs(real) >= 0x1p63)
      refuse("it holds {} where an integer is needed", real);
    value = static_cast<int64_t>(real);
  }
}

Array NpyFile::read_all() const {
  Array array({.dtype = kind_ == 'f' ? DataType::F32 : DataType::I64, .shape = shape_});
  if (kind_ == 'f') {
    read(0, array.mutable_values<float>());
  } else {
    read(0, array.mutable_values<int64_t>());
  }
  return array;
}

std::string npy_header(DataType dtype, const Shape& shape) {
  std::string dictionary =
      text("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
           dtype == DataType::F32 ? 'f' : 'i', info(dtype).bytes, join(shape), shape.size() == 1 ? "," : "");
  const size_t before = kMagic.size() + kVersionBytes + sizeof(uint16_t);
  dictionary.append(kHeaderAlignment - 1 - (before + dictionary.size()) % kHeaderAlignment, ' ');
  dictionary += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size() % 256),
                                          static_cast<char>(dictionary.size() / 256)};
  return std::string(kMagic) + version_and_length + dictionary;
}

void write_npy(const Path& path, const Array& array) {
  std::string file = npy_header(array.dtype(), array.shape());
  file.append(reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size());
  write_file(path, file);
}

}  // namespace qport
