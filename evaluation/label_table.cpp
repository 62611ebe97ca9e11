#include "evaluation/label_table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>
#include <unordered_map>

#include "evaluation/text_table.h"
#include "evaluation/unicode.h"
#include "support/messages.h"

namespace qport {
namespace {

// Tells which listed file a written name means.
class FileFinder {
 public:
  explicit FileFinder(const FolderListing& listing) {
    const Path root = std::filesystem::absolute(listing.root / "").lexically_normal();
    for (size_t file = 0; file < listing.files.size(); ++file) {
      const std::string& name = listing.files[file];
      relative_[name] = file;
      add_unless_shared(folded_relative_, folded(name), file);
      const std::string full = folded(root.string()) + folded(name);
      add_tails(full, file);
      add_tails(Path(full).replace_extension(), file);
    }
  }

  // The path within the folder, or else the end of one file's path, with or without its extension.
  std::optional<size_t> find(const std::string& written) const {
    const std::string name = normalized(written);
    if (const auto exact = relative_.find(name); exact != relative_.end()) return exact->second;
    const auto tail = tails_.find(folded(name));
    return tail == tails_.end() ? std::nullopt : tail->second;
  }

  // A path from another machine, which only ends in a listed one.
  std::optional<size_t> find_moved(const std::string& written) const {
    const std::string name = normalized(written);
    for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
      const std::string tail = name.substr(slash + 1);
      if (const auto file = relative_.find(tail); file != relative_.end()) return file->second;
      if (const auto file = folded_relative_.find(folded(tail)); file != folded_relative_.end())
        return file->second;
    }
    return std::nullopt;
  }

 private:
  using FilesByName =
      std::unordered_map<std::string, std::optional<size_t>>;  // nothing where several share it

  static void add_unless_shared(FilesByName& files, std::string name, size_t file) {
    const auto entry = files.try_emplace(std::move(name), file).first;
    if (entry->second != file) entry->second.reset();
  }

  static std::string normalized(std::string name) {
    constexpr size_t kLongestPath = 4096;
    name.resize(std::min(name.size(), kLongestPath));
    std::ranges::replace(name, '\\', '/');
    return name.starts_with("./") ? name.substr(2) : name;
  }

  void add_tails(const std::string& path, size_t file) {
    for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
      add_unless_shared(tails_, path.substr(slash + 1), file);
    }
  }

  std::unordered_map<std::string, size_t> relative_;
  FilesByName folded_relative_;
  FilesByName tails_;
};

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
  Reading reading{.name_column = column, .files = std::vector<std::optional<size_t>>(rows.size())};
  const auto has_name = [&](size_t row) { return rows[row].fields.size() > std::max<size_t>(column, 1); };
  std::set<size_t> found;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (has_name(row)) reading.files[row] = finder.find(rows[row].fields[column]);
    if (reading.files[row]) found.insert(*reading.files[row]);
  }
  // "train/1.jpg" must not speak for a file that "val/1.jpg" names better.
  const std::set<size_t> found_in_place = found;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (!has_name(row) || reading.files[row]) continue;
    const std::optional<size_t> file = finder.find_moved(rows[row].fields[column]);
    if (!file || found_in_place.contains(*file)) continue;
    reading.files[row] = file;
    found.insert(*file);
  }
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
  constexpr auto kHeadings =
      std::to_array<std::string_view>({"label", "labels", "labelid", "class", "classid", "classindex",
                                       "category", "categoryid", "target", "y"});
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
          "line {} has several columns that could hold the class; keep one, or head it with the word 'label'",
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

std::optional<int64_t> whole_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  std::string digits(word);
  if (word.ends_with(",0") || word.ends_with(",00")) digits[word.rfind(',')] = '.';
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  constexpr double kLargest = 1e15;
  if (error != std::errc{} || *end != '\0' || !(value > -kLargest && value < kLargest)) return std::nullopt;
  const auto whole = static_cast<int64_t>(value);
  return static_cast<double>(whole) == value ? std::optional(whole) : std::nullopt;
}

}  // namespace qport
