// Finds the file names and the labels in a labels file, whatever its separator and column order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluation/samples/folder.h"

namespace qport {

struct LabelLine {
  size_t line = 0;
  std::optional<size_t> file;  // an index into the listing; nothing for a file that is not there
  std::string label;
};

// The lines below any title and header. Nothing when no line gives a listed file and something more.
std::vector<LabelLine> parse_label_table(std::string_view text, const FolderListing& listing);

// With a decimal point or a decimal comma.
std::optional<double> real_number(std::string_view word);

// "7", and "7.0" as a spreadsheet writes it.
std::optional<int64_t> whole_number(std::string_view word);

}  // namespace qport
