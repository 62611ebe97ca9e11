#include "evaluation/labels/text_table.h"

#include <iconv.h>

#include <algorithm>

#include "support/messages.h"

namespace qport {
namespace {

std::string from_utf16(std::string wide, const Path& path) {
  std::string narrow(wide.size() * 2, '\0');
  char* from = wide.data();
  char* to = narrow.data();
  size_t unread = wide.size();
  size_t room = narrow.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  require(unread == 0, "{} is not valid UTF-16; save it as UTF-8", path.string());
  narrow.resize(narrow.size() - room);
  return narrow;
}

// Takes a quoted field off the front of the line, if there is one. A doubled quote stands for itself.
std::string take_quoted(std::string_view& line, std::string_view separators) {
  if (!line.starts_with('"') && !line.starts_with('\'')) return {};
  const char quote = line.front();
  std::string field;
  for (size_t at = 1; at < line.size(); ++at) {
    if (line[at] == quote && (at + 1 == line.size() || line[at + 1] != quote)) {
      // Text that only begins with a quotation keeps its marks.
      const std::string_view rest = line.substr(at + 1);
      if (!trimmed(rest.substr(0, rest.find_first_of(separators))).empty()) return {};
      line = rest;
      return field;
    }
    field += line[at];
    if (line[at] == quote) ++at;
  }
  return {};
}

std::vector<std::string> split_line(std::string_view line, char separator) {
  const std::string separators = separator == ' ' ? " \t" : std::string(1, separator);
  std::vector<std::string> fields;
  while (!trimmed(line).empty()) {
    line.remove_prefix(line.find_first_not_of(separator == '\t' ? " " : " \t"));
    std::string field = take_quoted(line, separators);
    const size_t end = std::min(line.find_first_of(separators), line.size());
    field += line.substr(0, end);
    fields.emplace_back(trimmed(field));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

}  // namespace

std::string read_text(const Path& path) {
  const FileContent content = read_file(path);
  const std::string_view text = content.text();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return from_utf16(std::string(text), path);
  require(text.find('\0') == std::string_view::npos, "{} is not a text file; save it as UTF-8 text or CSV",
          path.string());
  constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
  return std::string(text.substr(text.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

std::vector<TableRow> split_table(std::string_view text, char separator) {
  std::vector<TableRow> rows;
  size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    TableRow row{++number, split_line(line, separator)};
    if (!row.fields.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace qport
