// String formatting. fmt's engine is compiled once, in text.cpp, which keeps every other file quick to build.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace qport {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
std::string text(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

template <class Range>
std::string join(const Range& values, std::string_view separator = ", ") {
  std::string joined;
  std::string_view before;
  for (const auto& value : values) {
    joined += text("{}{}", before, value);
    before = separator;
  }
  return joined;
}

std::string lower_case(std::string_view word);

// Valid UTF-8 with no control characters but line feeds, so that a name from a file cannot drive a terminal.
std::string printable(std::string_view text);
// The same without line feeds, so that a name cannot pass for a line of qport's own.
std::string printable_line(std::string text);

}  // namespace qport
