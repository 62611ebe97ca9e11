#include "evaluation/labels/label_table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>

#include "evaluation/labels/listed_files.h"
#include "evaluation/labels/text_table.h"
#include "support/messages.h"

namespace qport {
namespace {

// One way to read the file.
struct Reading {
  std::vector<TableRow> rows;
  size_t name_column = 0;
  std::vector<std::optional<size_t>> files;  // of each row
  size_t distinct_files = 0;
};

enum class SpareWords : uint8_t { JoinTheFirst, JoinTheLast };

// A name may hold the separator unquoted: then the line is cut only at its first or last one.
std::vector<TableRow> split_once(std::string_view text, std::string_view separators, SpareWords spare) {
  std::vector<TableRow> rows = split_table(text, '\n');
  for (TableRow& row : rows) {
    const std::string line = row.fields.front();
    const size_t cut =
        spare == SpareWords::JoinTheFirst ? line.find_last_of(separators) : line.find_first_of(separators);
    if (cut == std::string::npos) continue;
    row.fields = {std::string(trimmed(line.substr(0, cut))), std::string(trimmed(line.substr(cut + 1)))};
  }
  return rows;
}

Reading read_column(const std::vector<TableRow>& rows, size_t column, const FileFinder& finder) {
  std::vector<std::string> names;
  for (const TableRow& row : rows)
    names.push_back(row.fields.size() > std::max<size_t>(column, 1) ? row.fields[column] : "");
  Reading reading{.name_column = column, .files = finder.find_all(names)};
  std::set<std::optional<size_t>> found(reading.files.begin(), reading.files.end());
  found.erase(std::nullopt);
  reading.distinct_files = found.size();
  return reading;
}

// The separator and column that name the most files. Of equals, the first wins.
Reading best_reading(std::string_view text, const FileFinder& finder) {
  constexpr size_t kMostColumns = 32;
  Reading best;
  const auto consider = [&](const std::vector<TableRow>& rows) {
    size_t columns = 0;
    for (const TableRow& row : rows) columns = std::max(columns, row.fields.size());
    for (size_t column = 0; column < std::min(columns, kMostColumns); ++column) {
      Reading reading = read_column(rows, column, finder);
      if (reading.distinct_files <= best.distinct_files) continue;
      best = std::move(reading);
      best.rows = rows;
    }
  };
  for (const char separator : {'\t', ';', ',', '|'}) consider(split_table(text, separator));
  for (const std::string_view separators : {" \t", ","}) {
    consider(split_once(text, separators, SpareWords::JoinTheFirst));
    consider(split_once(text, separators, SpareWords::JoinTheLast));
  }
  consider(split_table(text, ' '));
  return best;
}

bool heads_labels(const std::string& heading) {
  constexpr auto kHeadings = std::to_array<std::string_view>(
      {"label", "labels", "labelid", "class", "classid", "classindex", "category", "categoryid", "target",
       "y", "text", "transcript", "transcription"});
  std::string word = lower_case(heading);
  std::erase_if(word, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return std::ranges::count(kHeadings, word) > 0;
}

// The only other column with text in it; or else the one that a header marks, or the only one with numbers.
size_t label_column(const Reading& reading, size_t first_row) {
  std::map<size_t, bool> only_numbers;
  for (size_t row = first_row; row < reading.rows.size(); ++row) {
    const std::vector<std::string>& fields = reading.rows[row].fields;
    for (size_t column = 0; reading.files[row] && column < fields.size(); ++column) {
      if (column == reading.name_column || fields[column].empty()) continue;
      only_numbers.try_emplace(column, true).first->second &= whole_number(fields[column]).has_value();
    }
  }
  std::map<size_t, bool> headed;
  for (size_t row = 0; row < first_row && headed.empty(); ++row) {
    const std::vector<std::string>& fields = reading.rows[row].fields;
    for (size_t column = 0; column < fields.size(); ++column) {
      if (only_numbers.contains(column) && heads_labels(fields[column]))
        headed[column] = only_numbers[column];
    }
  }
  std::map<size_t, bool> columns = headed.empty() ? only_numbers : headed;
  if (columns.size() > 1) std::erase_if(columns, [](const auto& column) { return !column.second; });
  require(columns.size() == 1,
          "line {} has several columns that could hold the label; keep one, or head it with the word 'label'",
          reading.rows[first_row].line);
  return columns.begin()->first;
}

}  // namespace

std::vector<LabelLine> parse_label_table(std::string_view text, const FolderListing& listing) {
  const Reading reading = best_reading(text, FileFinder(listing));
  if (reading.distinct_files == 0) return {};
  size_t first_row = 0;
  while (!reading.files[first_row]) ++first_row;
  const size_t column = label_column(reading, first_row);
  std::vector<LabelLine> lines;
  for (size_t row = first_row; row < reading.rows.size(); ++row) {
    const TableRow& cells = reading.rows[row];
    if (column >= cells.fields.size() || cells.fields[column].empty()) continue;
    lines.push_back({cells.line, reading.files[row], cells.fields[column]});
  }
  return lines;
}

std::optional<double> real_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  std::string digits(word);
  std::ranges::replace(digits, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  constexpr double kLargest = 1e15;
  return error == std::errc{} && *end == '\0' && value > -kLargest && value < kLargest ? std::optional(value)
                                                                                       : std::nullopt;
}

std::optional<int64_t> whole_number(std::string_view word) {
  const std::optional<double> value = real_number(word);
  // "1,000" may be a thousand.
  if (!value || word.ends_with(",000")) return std::nullopt;
  const auto whole = static_cast<int64_t>(*value);
  return static_cast<double>(whole) == value ? std::optional(whole) : std::nullopt;
}

}  // namespace qport
