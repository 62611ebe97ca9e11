#include "report/views/html.h"

#include "support/text.h"

namespace qport::html {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t byte = 0; byte < group.size(); ++byte)
      bits |= static_cast<uint8_t>(group[byte]) << (16 - 8 * byte);
    for (size_t digit = 0; digit < 4; ++digit)
      digits += digit <= group.size() ? kDigits[bits >> (18 - 6 * digit) & 63] : '=';
  }
  return digits;
}

std::string table_row(const Table& table, const std::vector<std::string>& cells,
                      const std::vector<size_t>& columns, std::string_view tag) {
  std::string row = "<tr>";
  for (const size_t column : columns) {
    row += text("<{0}{1}>{2}</{0}>", tag, column < table.text_columns ? "" : " class=figure",
                escaped(cells[column]));
  }
  return row + "</tr>\n";
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string table(const Table& table, std::string_view css_class) {
  std::vector<size_t> columns;
  for (size_t column = 0; column < table.header.size(); ++column) {
    if (table.has_cells_in(column)) columns.push_back(column);
  }
  std::string body;
  for (const std::vector<std::string>& cells : table.rows) body += table_row(table, cells, columns, "td");
  return text("<div class=scroll><table class={}>\n<thead>{}</thead><tbody>\n{}</tbody></table></div>\n",
              css_class, table_row(table, table.header, columns, "th"), body);
}

std::string data_address(std::string_view media_type, std::string_view bytes) {
  return text("data:{};base64,{}", media_type, base64(bytes));
}

}  // namespace qport::html
