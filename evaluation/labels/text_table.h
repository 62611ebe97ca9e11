// Text files as people and spreadsheets save them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace qport {

// The text without its byte-order mark. If that mark says UTF-16, the text is converted to UTF-8.
std::string read_text(const Path& path);

std::string_view trimmed(std::string_view text);

// They may end in LF, CRLF or CR.
std::vector<std::string_view> lines_of(std::string_view text);

struct TableRow {
  size_t line = 0;
  std::vector<std::string> fields;  // trimmed and unquoted
};

// Rows with no text are left out. A space stands for any run of blanks.
std::vector<TableRow> split_table(std::string_view text, char separator);

}  // namespace qport
