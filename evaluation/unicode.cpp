#include "evaluation/unicode.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "support/text.h"

namespace qport {
namespace {

// Null if the text is not UTF-8.
std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> fold_unicode(const std::string& text) {
  return {utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free};
}

}  // namespace

bool is_utf8(const std::string& text) { return fold_unicode(text) != nullptr; }

std::string folded(const std::string& name) {
  const auto result = fold_unicode(name);
  return result ? std::string(reinterpret_cast<const char*>(result.get())) : lower_case(name);
}

}  // namespace qport
