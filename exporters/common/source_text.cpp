#include "exporters/common/source_text.h"

#include <cmath>

#include "ir/geometry.h"
#include "passes/shapes.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr size_t kLongestName = 60;

bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

// None of these can end a literal, a comment or a line, or begin an escape or a trigraph.
bool is_harmless(char c) {
  return is_letter_or_digit(c) || std::string_view(" _-+.,:;#/[]()=").find(c) != std::string_view::npos;
}

std::string keeping_only(std::string_view content, bool (*allowed)(char)) {
  std::string kept(content.substr(0, kLongestName));
  for (char& c : kept) c = allowed(c) ? c : '_';
  return kept;
}

std::string port_rows(const std::vector<Manifest::Port>& ports) {
  std::vector<std::string> rows;
  for (const Manifest::Port& port : ports) {
    const bool is_pixels = port.dtype == DataType::QU8;
    rows.push_back(text("    {{{}, {}, {}, {{{}}}, {}, {}}},", string_literal(port.name),
                        port.dtype != DataType::F32 && !is_pixels, port.shape.size(),
                        join(padded_to_rank(port.shape, 1)),
                        element_count(port.shape) * (is_pixels ? 1 : sizeof(float)), is_pixels));
  }
  return join(rows, "\n");
}

}  // namespace

ExportedFile from_template(std::string_view target, std::string_view file, const Fields& fields) {
  std::string_view rest = template_text(text("{}/templates/{}.in", target, file));
  std::string filled;
  for (size_t start = rest.find('@'); start != std::string_view::npos; start = rest.find('@')) {
    const size_t end = rest.find('@', start + 1);
    filled += rest.substr(0, start);
    filled += fields.at(std::string(rest.substr(start + 1, end - start - 1)));
    rest.remove_prefix(end + 1);
  }
  return {std::string(file), filled.append(rest)};
}

std::string string_literal(std::string_view content) {
  std::string literal = "\"";
  for (const char c : content) {
    literal += is_harmless(c) ? std::string(1, c) : text("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + "\"";
}

std::string block_comment(std::string_view content) {
  return text("/* {} */", keeping_only(content, is_harmless));
}

std::string identifier(std::string_view content) { return keeping_only(content, is_letter_or_digit); }

std::string float_literal(float value) {
  require(std::isfinite(value), "the setting {} is not a finite number", value);
  const std::string shortest = text("{}", value);
  return shortest + (shortest.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

Fields interface_fields(const Manifest& manifest) {
  return {{"INPUT_COUNT", text("{}", manifest.inputs.size())},
          {"OUTPUT_COUNT", text("{}", manifest.outputs.size())},
          {"INPUTS", port_rows(manifest.inputs)},
          {"OUTPUTS", port_rows(manifest.outputs)}};
}

uint32_t checksum(std::string_view bytes) {
  constexpr uint32_t kOffsetBasis = 2166136261U;
  constexpr uint32_t kPrime = 16777619U;
  uint32_t hash = kOffsetBasis;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * kPrime;
  return hash;
}

size_t WeightFile::add(std::span<const std::byte> bytes) {
  const std::string_view added(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto [entry, is_new] = offsets_.try_emplace({added.size(), std::hash<std::string_view>()(added)});
  size_t& offset = entry->second;
  if (!is_new && content_.compare(offset, added.size(), added) == 0) return offset;
  // Drivers may read a large constant where it lies.
  const int64_t alignment = bytes.size() > 2 * Array::kAlignment ? Array::kAlignment : sizeof(float);
  offset = ceil_div(std::ssize(content_), alignment) * alignment;
  content_.resize(offset);
  content_.append(added);
  return offset;
}

Fields WeightFile::fields() const {
  return {{"WEIGHTS_BYTES", text("{}", content_.size())},
          {"WEIGHTS_CHECKSUM", text("{}u", checksum(content_))}};
}

}  // namespace qport
