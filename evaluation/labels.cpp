#include "evaluation/labels.h"

#include <algorithm>
#include <set>

#include "evaluation/label_table.h"
#include "evaluation/samples/npy.h"
#include "evaluation/text_table.h"
#include "evaluation/unicode.h"
#include "support/messages.h"

namespace qport {
namespace {

using Label = std::optional<int64_t>;

Label position_in(const std::vector<std::string>& sorted, const std::string& name) {
  const auto found = std::ranges::lower_bound(sorted, name);
  return found != sorted.end() && *found == name ? Label(found - sorted.begin()) : std::nullopt;
}

std::string top_folder(const std::string& file) {
  const size_t slash = file.find('/');
  return slash == std::string::npos ? std::string() : file.substr(0, slash);
}

// Every row of a file has the file's label.
std::vector<Label> spread_over_rows(const std::vector<Label>& of_listed, const FolderListing& listing,
                                    const std::vector<SampleFile>& files) {
  std::vector<Label> of_rows;
  std::vector<std::string> unlabelled;
  for (const SampleFile& file : files) {
    const Label label = of_listed[position_in(listing.files, file.name).value()];
    of_rows.insert(of_rows.end(), file.rows, label);
    if (!label) unlabelled.push_back(file.name);
  }
  if (!unlabelled.empty()) {
    warn("{} of {} files have no label, so top-1 leaves them out; the first is {}", unlabelled.size(),
         files.size(), unlabelled.front());
  }
  return of_rows;
}

int64_t checked_class(int64_t label, int64_t classes) {
  require(label >= 0 && label < classes,
          "the class is {}, but the model's {} classes are numbered from 0 to {}", label, classes,
          classes - 1);
  return label;
}

// Classes given by name are numbered in sorted order, as folders are, so every class must be among them.
std::vector<std::string> class_names_of(const std::vector<LabelLine>& lines, int64_t classes) {
  const auto numbered = [](const LabelLine& line) { return line.file && whole_number(line.label); };
  if (std::ranges::any_of(lines, numbered)) return {};
  std::set<std::string> names;
  for (const LabelLine& line : lines) names.insert(line.label);
  require(std::ssize(names) == classes,
          "line {} names its class '{}', but the file has {} such names for the model's {} classes, so their "
          "order is unknown; write class numbers instead",
          lines.front().line, lines.front().label, names.size(), classes);
  return {names.begin(), names.end()};
}

Labels labels_by_name(const std::vector<LabelLine>& lines, const FolderListing& listing,
                      const std::vector<SampleFile>& files, int64_t classes) {
  Labels labels{.class_names = class_names_of(lines, classes)};
  std::vector<Label> of_listed(listing.files.size());
  for (const LabelLine& line : lines) {
    if (!line.file) continue;
    within(text("line {}", line.line), [&] {
      const Label label =
          labels.class_names.empty() ? whole_number(line.label) : position_in(labels.class_names, line.label);
      require(label.has_value(), "'{}' is not a class number", line.label);
      Label& known = of_listed[*line.file];
      require(!known || known == label, "{} has the class {} here, but {} on an earlier line",
              listing.files[*line.file], *label, known.value_or(0));
      known = checked_class(*label, classes);
    });
  }
  labels.of_rows = spread_over_rows(of_listed, listing, files);
  return labels;
}

// One number on each line, below a header if there is one.
std::vector<int64_t> numbers_in_order(std::string_view table, const FolderListing& listing) {
  const std::vector<TableRow> rows = split_table(table, '\n');
  require(!rows.empty(), "it is empty");
  std::vector<int64_t> numbers;
  for (const TableRow& row : rows) {
    const Label number = whole_number(row.fields.front());
    require(
        number || (&row == &rows.front() && rows.size() > 1),
        "it gives a class to none of the samples: line {} is '{}', where a line such as '{} 0' is expected",
        row.line, row.fields.front().substr(0, 80), listing.files.front());
    if (number) numbers.push_back(*number);
  }
  return numbers;
}

Labels labels_in_order(const std::vector<int64_t>& numbers, const FolderListing& listing,
                       const std::vector<SampleFile>& files, int64_t classes) {
  // People and programs sort 2.png and 10.png differently.
  const auto stem_size = [](const std::string& name) { return name.rfind('.'); };
  for (const std::string& name : listing.files) {
    require(
        stem_size(name) == stem_size(listing.files.front()),
        "it has no file names, and the order of {} and {} is in doubt; put each file's name before its class",
        listing.files.front(), name);
  }
  Labels labels;
  const int64_t rows = files.back().first_row + files.back().rows;
  const int64_t skipped = std::ssize(listing.files) - std::ssize(files);
  require(std::ssize(numbers) == rows + skipped,
          "it has {} classes and no file names, but there are {} samples", numbers.size(), rows + skipped);
  for (size_t index = 0; index < files.size(); ++index) {
    const SampleFile& file = files[index];
    const int64_t skipped_before =
        position_in(listing.files, file.name).value() - static_cast<int64_t>(index);
    for (int64_t row = file.first_row; row < file.first_row + file.rows; ++row) {
      within(file.name,
             [&] { labels.of_rows.emplace_back(checked_class(numbers[row + skipped_before], classes)); });
    }
  }
  return labels;
}

}  // namespace

Labels labels_from_folders(const FolderListing& listing, const std::vector<SampleFile>& files,
                           int64_t classes) {
  std::set<std::string> in_use;
  for (const std::string& file : listing.files) in_use.insert(top_folder(file));
  in_use.erase("");
  const auto is_class_number = [&](const std::string& name) {
    const Label number = whole_number(name);
    return number && *number >= 0 && *number < classes;
  };
  Labels labels;
  if (in_use.empty()) return labels;
  const bool numbered = std::ranges::all_of(in_use, is_class_number);
  if (!numbered) {
    if (std::ssize(in_use) == classes) {
      labels.class_names.assign(in_use.begin(), in_use.end());
    } else if (std::ssize(listing.subfolders) == classes) {
      labels.class_names = listing.subfolders;
    } else {
      return labels;
    }
  }
  std::vector<Label> of_listed;
  for (const std::string& file : listing.files) {
    const std::string folder = top_folder(file);
    of_listed.push_back(numbered ? whole_number(folder) : position_in(labels.class_names, folder));
  }
  labels.of_rows = spread_over_rows(of_listed, listing, files);
  return labels;
}

Labels read_labels(const Path& path, const FolderListing& listing, const std::vector<SampleFile>& files,
                   int64_t classes) {
  if (has_npy_extension(path)) {
    const NpyFile npy = NpyFile::open(path);
    return within(path.string(), [&] {
      std::vector<int64_t> numbers(element_count(npy.shape()));
      npy.read(0, numbers);
      return labels_in_order(numbers, listing, files, classes);
    });
  }
  const std::string table = read_text(path);
  // Spreadsheets save plain CSV in the system's own code page, and nothing in the file says which.
  if (!is_utf8(table)) {
    warn("{} is not UTF-8, so only its ASCII names can match files; save it as 'CSV UTF-8'", path.string());
  }
  return within(path.string(), [&] {
    const std::vector<LabelLine> lines = parse_label_table(table, listing);
    return lines.empty() ? labels_in_order(numbers_in_order(table, listing), listing, files, classes)
                         : labels_by_name(lines, listing, files, classes);
  });
}

}  // namespace qport
