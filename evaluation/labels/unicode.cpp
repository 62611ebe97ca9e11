#include "evaluation/labels/unicode.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "support/text.h"

namespace qport {
namespace {

using Utf8Text = std::unique_ptr<utf8proc_uint8_t, void (*)(void*)>;  // null if the text was not UTF-8

Utf8Text fold_unicode(const std::string& text) {
  return {utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free};
}

}  // namespace

bool is_utf8(const std::string& text) { return fold_unicode(text) != nullptr; }

std::string folded(const std::string& name) {
  const auto result = fold_unicode(name);
  return result ? std::string(reinterpret_cast<const char*>(result.get())) : lower_case(name);
}

std::string composed(const std::string& text) {
  const Utf8Text result(utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : text;
}

std::vector<std::string> characters_of(const std::string& text) {
  std::vector<std::string> characters;
  for (const char byte : text) {
    const bool continues = (byte & 0xC0) == 0x80 && !characters.empty();
    (continues ? characters.back() : characters.emplace_back()) += byte;
  }
  return characters;
}

}  // namespace qport
