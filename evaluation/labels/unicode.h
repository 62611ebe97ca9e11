// Comparing names that people typed with names that a file system stored.
#pragma once

#include <string>
#include <vector>

namespace qport {

bool is_utf8(const std::string& text);

// Alike for names that differ only in case, in how accents are stored (macOS splits them from their letters)
// or in the kind of space. What is not UTF-8 is compared as bytes.
std::string folded(const std::string& name);

// With accents joined to their letters, so that texts that look the same are the same.
std::string composed(const std::string& text);

std::vector<std::string> characters_of(const std::string& text);

}  // namespace qport
