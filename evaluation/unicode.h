// Comparing names that people typed with names that a file system stored.
#pragma once

#include <string>

namespace qport {

bool is_utf8(const std::string& text);

// Alike for names that differ only in case, in how accents are stored (macOS splits them from their letters)
// or in the kind of space. What is not UTF-8 is compared as bytes.
std::string folded(const std::string& name);

}  // namespace qport
