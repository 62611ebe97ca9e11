#include "evaluation/labels/class_labels.h"

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "evaluation/labels/label_table.h"
#include "evaluation/labels/listed_files.h"
#include "evaluation/labels/text_table.h"
#include "evaluation/labels/unicode.h"
#include "evaluation/samples/npy.h"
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

// Names that the model does not know are numbered in sorted order, as folders are, so every class must be
// among them.
std::vector<std::string> class_names_of(const std::vector<LabelLine>& lines, const ModelClasses& classes) {
  const auto numbered = [](const LabelLine& line) { return line.file && whole_number(line.label); };
  if (std::ranges::any_of(lines, numbered)) return {};
  std::set<std::string> names;
  for (const LabelLine& line : lines) names.insert(line.label);
  require(std::ssize(names) == classes.count(),
          "line {} names its class '{}', but the file has {} such names for the model's {} classes, so their "
          "order is unknown; write class numbers instead",
          lines.front().line, lines.front().label, names.size(), classes.count().value_or(0));
  return {names.begin(), names.end()};
}

ClassLabels labels_by_name(const std::vector<LabelLine>& lines, const FolderListing& listing,
                           const std::vector<SampleFile>& files, const ModelClasses& classes) {
  const bool by_model = std::ranges::all_of(lines, [&](const LabelLine& line) {
    return !line.file || (!whole_number(line.label) && classes.named(line.label));
  });
  ClassLabels labels{.names = by_model ? std::vector<std::string>() : class_names_of(lines, classes)};
  std::vector<Label> of_listed(listing.files.size());
  for (const LabelLine& line : lines) {
    if (!line.file) continue;
    within(text("line {}", line.line), [&] {
      Label label = by_model ? classes.named(line.label) : whole_number(line.label);
      if (!labels.names.empty()) label = position_in(labels.names, line.label);
      require(label.has_value(), "'{}' is not a class number", line.label);
      Label& known = of_listed[*line.file];
      require(!known || known == label, "{} has the class {} here, but {} on an earlier line",
              listing.files[*line.file], *label, known.value_or(0));
      known = classes.checked(*label);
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

ClassLabels labels_in_order(const std::vector<int64_t>& numbers, const FolderListing& listing,
                            const std::vector<SampleFile>& files, const ModelClasses& classes) {
  // People and programs sort 2.png and 10.png differently.
  const auto stem_size = [](const std::string& name) { return name.rfind('.'); };
  for (const std::string& name : listing.files) {
    require(
        stem_size(name) == stem_size(listing.files.front()),
        "it has no file names, and the order of {} and {} is in doubt; put each file's name before its class",
        listing.files.front(), name);
  }
  ClassLabels labels;
  const int64_t rows = files.back().first_row + files.back().rows;
  const int64_t skipped = std::ssize(listing.files) - std::ssize(files);
  require(std::ssize(numbers) == rows + skipped,
          "it has {} classes and no file names, but there are {} samples", numbers.size(), rows + skipped);
  for (size_t index = 0; index < files.size(); ++index) {
    const SampleFile& file = files[index];
    const int64_t skipped_before =
        position_in(listing.files, file.name).value() - static_cast<int64_t>(index);
    for (int64_t row = file.first_row; row < file.first_row + file.rows; ++row) {
      within(file.name, [&] { labels.of_rows.emplace_back(classes.checked(numbers[row + skipped_before])); });
    }
  }
  return labels;
}

// A data set's parts are no classes, even if the model has as many.
bool names_a_split(const std::string& folder) {
  constexpr auto kSplits = std::to_array<std::string_view>(
      {"train", "training", "val", "valid", "validation", "test", "testing", "calib", "eval"});
  return std::ranges::count(kSplits, lower_case(folder)) > 0;
}

ClassLabels labels_from_folders(const FolderListing& listing, const std::vector<SampleFile>& files,
                                const ModelClasses& classes) {
  std::set<std::string> in_use;
  for (const std::string& file : listing.files) in_use.insert(top_folder(file));
  in_use.erase("");
  const auto is_class_number = [&](const std::string& name) {
    return whole_number(name) && classes.has(*whole_number(name));
  };
  ClassLabels labels;
  std::function<Label(const std::string&)> class_of = [&](const std::string& name) {
    return position_in(labels.names, name);
  };
  if (std::ranges::all_of(in_use, names_a_split)) return labels;
  if (std::ranges::all_of(in_use, [&](const std::string& name) { return classes.named(name).has_value(); })) {
    class_of = std::bind_front(&ModelClasses::named, &classes);
  } else if (std::ranges::all_of(in_use, is_class_number)) {
    class_of = whole_number;
  } else if (std::ssize(in_use) == classes.count()) {
    labels.names.assign(in_use.begin(), in_use.end());
  } else if (std::ssize(listing.subfolders) == classes.count()) {
    labels.names = listing.subfolders;
  } else {
    return labels;
  }
  std::vector<Label> of_listed;
  for (const std::string& file : listing.files) of_listed.push_back(class_of(top_folder(file)));
  labels.of_rows = spread_over_rows(of_listed, listing, files);
  return labels;
}

ClassLabels read_class_labels(const Path& path, const FolderListing& listing,
                              const std::vector<SampleFile>& files, const ModelClasses& classes) {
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

}  // namespace

ClassLabels find_class_labels(const SampleSet& samples, const std::optional<Path>& file,
                              const ModelClasses& classes) {
  ClassLabels labels = file ? read_class_labels(*file, samples.listing(), samples.files(), classes)
                            : labels_from_folders(samples.listing(), samples.files(), classes);
  if (labels.names.empty()) labels.names = classes.names();
  return labels;
}

}  // namespace qport
