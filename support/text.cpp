#define FMT_HEADER_ONLY
#include "support/text.h"

#include <fmt/format.h>

#include <cctype>

namespace qport {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string lower_case(std::string_view word) {
  std::string lowered(word);
  for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lowered;
}

std::string printable(std::string_view characters, LineFeeds line_feeds) {
  std::string shown;
  for (size_t at = 0; at < characters.size(); ++at) {
    const auto byte = static_cast<unsigned char>(characters[at]);
    const auto next = static_cast<unsigned char>(at + 1 < characters.size() ? characters[at + 1] : 0);
    if (byte == 0xC2 && next >= 0x80 && next <= 0x9F) {  // the C1 controls, in UTF-8
      shown += text("\\x{:02x}", next);
      ++at;
    } else if ((byte < ' ' || byte == 0x7F) && (byte != '\n' || line_feeds == LineFeeds::Escaped)) {
      shown += text("\\x{:02x}", byte);
    } else {
      shown += characters[at];
    }
  }
  return shown;
}

}  // namespace qport
