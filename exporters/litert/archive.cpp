#include "exporters/litert/archive.h"

#include <zlib.h>

#include <cstdint>

namespace qport::litert {
namespace {

constexpr std::string_view kEntryMark = "PK\3\4";
constexpr std::string_view kListingMark = "PK\1\2";
constexpr std::string_view kEndMark = "PK\5\6";

std::string little_endian(size_t value, size_t bytes) {
  std::string digits;
  for (size_t i = 0; i < bytes; ++i) digits += static_cast<char>(value >> (8 * i));
  return digits;
}

// Zero past the end.
size_t number_at(std::string_view bytes, size_t place, size_t count) {
  size_t value = 0;
  for (size_t i = 0; i < count && place + i < bytes.size(); ++i)
    value |= size_t{static_cast<uint8_t>(bytes[place + i])} << (8 * i);
  return value;
}

size_t crc_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

void append_archive(std::string& file, std::string_view name, std::string_view content) {
  constexpr size_t kPlainZip = 20;
  constexpr size_t kFirstDay = 0x21;  // 1 January 1980, so that the same model gives the same bytes
  const auto zeros = [](size_t count) { return std::string(count, '\0'); };
  // After the version: flags, method and time; the date; the checksum and sizes; no extra field.
  const std::string description = little_endian(kPlainZip, 2) + zeros(6) + little_endian(kFirstDay, 2) +
                                  little_endian(crc_of(content), 4) + little_endian(content.size(), 4) +
                                  little_endian(content.size(), 4) + little_endian(name.size(), 2) + zeros(2);
  const size_t entry = file.size();
  file.append(kEntryMark).append(description).append(name).append(content);

  const size_t listing = file.size();
  file.append(kListingMark).append(little_endian(kPlainZip, 2)).append(description);
  file.append(zeros(10)).append(little_endian(entry, 4)).append(name);  // no comment, disk or attributes

  const size_t listing_size = file.size() - listing;
  file.append(kEndMark).append(zeros(4)).append(little_endian(1, 2)).append(little_endian(1, 2));
  file.append(little_endian(listing_size, 4)).append(little_endian(listing, 4)).append(zeros(2));
}

std::optional<std::string_view> archived_file(std::string_view file, std::string_view name) {
  constexpr size_t kListingBytes = 46;
  constexpr size_t kEntryBytes = 30;
  const size_t end = file.rfind(kEndMark);
  if (end == std::string_view::npos) return std::nullopt;
  size_t place = number_at(file, end + 16, 4);
  while (place + kListingBytes < end && file.substr(place).starts_with(kListingMark)) {
    const std::string_view listed = file.substr(place);
    const size_t name_size = number_at(listed, 28, 2);
    place += kListingBytes + name_size + number_at(listed, 30, 2) + number_at(listed, 32, 2);
    if (listed.substr(kListingBytes, name_size) != name) continue;

    const size_t entry = number_at(listed, 42, 4);
    const size_t start =
        entry + kEntryBytes + number_at(file, entry + 26, 2) + number_at(file, entry + 28, 2);
    const std::string_view content = file.substr(std::min(start, file.size()), number_at(listed, 24, 4));
    return crc_of(content) == number_at(listed, 16, 4) ? std::optional(content) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace qport::litert
