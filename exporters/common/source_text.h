// Writing C and C++: templates, literals, and the file of weights that the code reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "exporters/common/manifest.h"
#include "exporters/common/target.h"

namespace qport {

// A file under a target's templates/, by its path from exporters/. The build embeds them.
std::string_view template_text(std::string_view path);

using Fields = std::map<std::string, std::string, std::less<>>;

// The target's template for that file, with each @FIELD@ filled in. What is filled in is not read again.
ExportedFile from_template(std::string_view target, std::string_view file, const Fields& fields);

// A model's names reach generated code only through these three.
std::string string_literal(std::string_view content);
std::string block_comment(std::string_view content);
std::string identifier(std::string_view content);

std::string float_literal(float value);  // finite values only; it reads back as the same float

// INPUT_COUNT and OUTPUT_COUNT; INPUTS and OUTPUTS, with a row of {name, is_integer, rank, {shape}, bytes,
// is_pixels} for each port.
Fields interface_fields(const Manifest& manifest);

inline constexpr std::string_view kWeightsFile = "weights.bin";

// FNV-1a, which the generated code computes too, so that weights from another export are refused.
uint32_t checksum(std::string_view bytes);

class WeightFile {
 public:
  // Returns the offset. Bytes that it has already, such as an unrolled layer's filter, are not stored again.
  size_t add(std::span<const std::byte> bytes);

  const std::string& content() const { return content_; }
  Fields fields() const;  // WEIGHTS_BYTES and WEIGHTS_CHECKSUM

 private:
  std::string content_;
  std::map<std::pair<size_t, size_t>, size_t> offsets_;  // by size and hash
};

}  // namespace qport
