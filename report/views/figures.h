// Figures and tables as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace qport {

std::string percent_text(double percent);            // "93.4%"
std::string decibel_text(double sqnr_db);            // "21.7 dB", "identical"
std::string size_text(int64_t bytes);                // "1.25 MB"
std::string count_text(int64_t count);               // "81.6 M"
std::string milliseconds_text(double milliseconds);  // "4.21 ms"

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  size_t text_columns = 1;  // these stand to the left; the figures after them to the right

  // In aligned columns, indented. A column whose cells are all empty is left out.
  std::string to_text() const;
  bool has_cells_in(size_t column) const;
};

}  // namespace qport
