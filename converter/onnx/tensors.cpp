#include "converter/onnx/tensors.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>

#include "converter/onnx/element_types.h"
#include "support/messages.h"

namespace qport::onnx_import {
namespace {

using Bytes = std::span<const std::byte>;

size_t parse_count(const std::string& key, const std::string& value) {
  size_t count = 0;
  const char* last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, count);
  require(error == std::errc{} && end == last, "its external {} '{}' is not a count of bytes", key, value);
  return count;
}

// Links are resolved first, so that none leads out of the folder. A download cache stores a model and its
// data as links into one other folder, so the folder that really holds the model counts as well.
Path external_file(const Path& model, const std::string& location) {
  const auto resolved = [](const Path& path) {
    std::error_code unresolved;  // gives an empty path, which is inside nothing
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path), unresolved);
  };
  const Path folder = resolved(std::filesystem::absolute(model).parent_path());
  const Path file = resolved(folder / location);
  const auto is_inside = [&](const Path& root) {
    const Path relative = file.lexically_relative(root);
    return !relative.empty() && *relative.begin() != "..";
  };
  require(Path(location).is_relative() && (is_inside(folder) || is_inside(resolved(model).parent_path())),
          "its external data '{}' lies outside the model's folder; move it there and save the model again",
          location);
  return file;
}

FileContent external_data(const onnx::TensorProto& tensor, const Path& model, size_t expected_length) {
  std::string location;
  size_t offset = 0;
  size_t length = expected_length;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry.key(), entry.value());
    if (entry.key() == "length") length = parse_count(entry.key(), entry.value());
  }
  require(!location.empty(), "its data is external, but has no location");
  FileContent content = read_file(external_file(model, location));
  require(offset <= content.bytes.size() && length <= content.bytes.size() - offset,
          "it needs {} bytes at offset {} of '{}', which has only {}", length, offset, location,
          content.bytes.size());
  content.bytes = content.bytes.subspan(offset, length);
  return content;
}

// In the typed fields, each element of a narrow type takes the low bytes of a wider number.
template <class Field>
std::string narrowed(const Field& field, size_t element_size) {
  std::string bytes;
  for (const auto& value : field) {
    bytes.append(reinterpret_cast<const char*>(&value), std::min(element_size, sizeof value));
  }
  return bytes;
}

std::string take_bytes(onnx::TensorProto& tensor, size_t element_size) {
  onnx::TensorProto taken;
  taken.Swap(&tensor);
  if (taken.has_raw_data()) return std::move(*taken.mutable_raw_data());
  if (taken.float_data_size() > 0) return narrowed(taken.float_data(), element_size);
  if (taken.double_data_size() > 0) return narrowed(taken.double_data(), element_size);
  if (taken.int64_data_size() > 0) return narrowed(taken.int64_data(), element_size);
  if (taken.uint64_data_size() > 0) return narrowed(taken.uint64_data(), element_size);
  return narrowed(taken.int32_data(), element_size);
}

Array unpack_nibbles(const TensorType& type, Bytes bytes) {
  Array codes(type);
  const std::span<int8_t> values = codes.mutable_values<int8_t>();
  const int highest = info(type.dtype).highest_code;
  for (size_t index = 0; index < values.size(); ++index) {
    const int nibble = (std::to_integer<int>(bytes[index / 2]) >> (4 * (index % 2))) & 0xF;
    values[index] = static_cast<int8_t>(nibble > highest ? nibble - 16 : nibble);
  }
  return codes;
}

Array decode_codes(const ElementType& element, const TensorType& type, Bytes bytes) {
  if (info(type.dtype).bits == 4) return unpack_nibbles(type, bytes);
  if (element.code_offset == 0) return Array::copy_of(type, bytes);
  std::vector<int64_t> values = decode(element.stored, type.shape, bytes).to_integers();
  for (int64_t& value : values) value += element.code_offset;
  return Array::integers({type.dtype, type.shape, {.zero_points = {element.code_offset}}}, values);
}

}  // namespace

Array take_tensor(onnx::TensorProto& tensor, const Path& model) {
  const ElementType& element = element_type(tensor.data_type());
  const TensorType type{element.codes.value_or(widened(element.stored)),
                        {tensor.dims().begin(), tensor.dims().end()}};
  check_type(type);
  const size_t element_size = stored_size(element.stored);
  const size_t count = type.elements();
  const size_t length = info(type.dtype).bits == 4 ? (count + 1) / 2 : count * element_size;

  const bool external = tensor.data_location() == onnx::TensorProto::EXTERNAL;
  const FileContent file = external ? external_data(tensor, model, length) : FileContent{};
  const std::string own = take_bytes(tensor, element_size);
  const Bytes bytes = external ? file.bytes : std::as_bytes(std::span(own));
  require(bytes.size() == length, "it holds {} bytes, but {}{} needs {}", bytes.size(), element.name,
          to_string(type.shape), length);
  return element.codes ? decode_codes(element, type, bytes) : decode(element.stored, type.shape, bytes);
}

}  // namespace qport::onnx_import
