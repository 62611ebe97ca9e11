#include "report/views/figures.h"

#include <algorithm>
#include <bit>

#include "evaluation/measures/deviation.h"
#include "support/text.h"

namespace qport {
namespace {

std::string three_digits(double value) {
  return text("{:.{}f}", value, value < 10 ? 2 : (value < 100 ? 1 : 0));
}

std::string with_prefix(int64_t count, std::string_view unit) {
  if (count < 1000) return text("{}{}{}", count, unit.empty() ? "" : " ", unit);
  auto value = static_cast<double>(count) / 1000;
  std::string_view prefixes = "kMGTPE";
  for (; value >= 1000; value /= 1000) prefixes.remove_prefix(1);
  return text("{} {}{}", three_digits(value), prefixes.front(), unit);
}

bool is_continuation(char byte) { return std::countl_one(static_cast<uint8_t>(byte)) == 1; }

size_t width_of(const std::string& cell) {
  return cell.size() - std::ranges::count_if(cell, is_continuation);
}

}  // namespace

std::string percent_text(double percent) { return text("{:.1f}%", percent); }

std::string decibel_text(double sqnr_db) {
  return sqnr_db >= kIdenticalDb ? "identical" : text("{:.1f} dB", sqnr_db);
}

std::string size_text(int64_t bytes) { return with_prefix(bytes, "B"); }

std::string count_text(int64_t count) { return with_prefix(count, ""); }

std::string milliseconds_text(double milliseconds) {
  return (milliseconds < 1 ? text("{:.3f}", milliseconds) : three_digits(milliseconds)) + " ms";
}

bool Table::has_cells_in(size_t column) const {
  return std::ranges::any_of(rows, [&](const std::vector<std::string>& row) { return !row[column].empty(); });
}

std::string Table::to_text() const {
  std::vector<std::string> lines(rows.size() + 1);
  for (size_t column = 0; column < header.size(); ++column) {
    if (!has_cells_in(column)) continue;
    const auto cell = [&](size_t line) {
      return printable_line((line == 0 ? header : rows[line - 1])[column]);
    };
    size_t width = 0;
    for (size_t line = 0; line < lines.size(); ++line) width = std::max(width, width_of(cell(line)));
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - width_of(cell(line)), ' ');
      lines[line] += "  " + (column < text_columns ? cell(line) + padding : padding + cell(line));
    }
  }
  std::string result;
  for (const std::string& line : lines) {
    if (const size_t last = line.find_last_not_of(' '); last != std::string::npos)
      result += line.substr(0, last + 1) + "\n";
  }
  return result;
}

}  // namespace qport
