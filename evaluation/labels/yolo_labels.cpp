#include <algorithm>

#include "evaluation/labels/box_labels.h"
#include "evaluation/labels/label_table.h"
#include "evaluation/labels/listed_files.h"
#include "evaluation/labels/text_table.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr float kFurthestFraction = 1.5F;  // a box may reach a little past the picture

// The text files under the folder, as paths within it.
std::vector<Path> list_text_files(const Path& folder) {
  namespace fs = std::filesystem;
  std::vector<Path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const Path& path = entry->path();
    if (lower_case(path.extension().string()) == ".txt" && !path.filename().string().starts_with('.'))
      files.push_back(path.lexically_relative(folder));
  }
  require(!error, "cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

// Spaces as a rule, but a spreadsheet may have left others. Between spaces or semicolons, a comma is decimal.
std::vector<TableRow> split_numbers(const std::string& content) {
  std::vector<TableRow> best;
  const auto fields = [](const std::vector<TableRow>& rows) {
    return rows.empty() ? 0 : rows.back().fields.size();
  };
  for (const char separator : {';', ' ', ','}) {
    best = split_table(content, separator);
    if (fields(best) >= 5 && !best.back().fields.front().ends_with(',')) break;
  }
  return best;
}

Box outline_bounds(const std::vector<float>& points) {
  Box box = {points[0], points[1], points[0], points[1]};
  for (size_t at = 0; at < points.size(); at += 2) {
    box = {std::min(box.left, points[at]), std::min(box.top, points[at + 1]), std::max(box.right, points[at]),
           std::max(box.bottom, points[at + 1])};
  }
  return box;
}

// A class, then a centre and size, which a confidence or keypoints may follow; or a class and an outline.
TrueBox true_box_of(const std::vector<std::string>& fields, const ModelClasses& classes) {
  require(fields.size() >= 5,
          "it is '{}', where a class, the centre's x and y, a width and a height are expected",
          join(fields, " ").substr(0, 80));
  std::optional<int64_t> label = whole_number(fields.front());
  if (!label) label = classes.named(fields.front());
  require(label.has_value(), "'{}' is not a class number", fields.front());
  std::vector<float> numbers;
  for (const std::string& field : std::span(fields).subspan(1)) {
    const std::optional<double> number = real_number(field);
    require(number.has_value(), "'{}' is not a number", field);
    numbers.push_back(static_cast<float>(*number));
  }
  const auto is_fraction = [](float number) { return std::abs(number) <= kFurthestFraction; };
  require(std::all_of(numbers.begin(), numbers.begin() + 4, is_fraction),
          "the box is '{}', but must be in fractions of the picture's size, not in pixels",
          join(std::span(fields).subspan(1, 4), " "));
  const bool outline =
      numbers.size() >= 6 && numbers.size() % 2 == 0 && std::ranges::all_of(numbers, is_fraction);
  return {outline ? outline_bounds(numbers) : Box::around(numbers[0], numbers[1], numbers[2], numbers[3]),
          classes.checked(*label)};
}

PictureBoxes read_yolo_file(const Path& file, const ModelClasses& classes) {
  PictureBoxes picture;
  for (const TableRow& row : split_numbers(read_text(file))) {
    const bool heading =
        picture.boxes.empty() && std::ranges::none_of(row.fields, [](const std::string& field) {
          return real_number(field).has_value();
        });
    if (heading || row.fields.front().starts_with('#')) continue;
    picture.boxes.push_back(within(text("{}: line {}", file.string(), row.line),
                                   [&] { return true_box_of(row.fields, classes); }));
  }
  return picture;
}

}  // namespace

ListedBoxes read_yolo_labels(const Path& folder, const FolderListing& listing, const ModelClasses& classes) {
  const std::vector<Path> files = list_text_files(folder);
  FolderListing stems = listing;
  for (std::string& name : stems.files) name = Path(name).replace_extension(".txt");
  const std::vector<std::optional<size_t>> pictures =
      FileFinder(stems).find_all({files.begin(), files.end()});
  require(std::ranges::any_of(pictures, &std::optional<size_t>::has_value),
          "{} holds no labels for these samples, such as {}", folder.string(), stems.files.front());

  ListedBoxes listed(listing.files.size(), PictureBoxes{});  // a picture without a file has no objects
  std::vector<std::optional<Path>> read_from(listed.size());
  for (size_t index = 0; index < files.size(); ++index) {
    if (!pictures[index]) continue;
    std::optional<Path>& earlier = read_from[*pictures[index]];
    require(!earlier, "both {} and {} could be the labels of {}; give --labels the one subfolder",
            earlier.value_or("").string(), files[index].string(), listing.files[*pictures[index]]);
    earlier = files[index];
    listed[*pictures[index]] = read_yolo_file(folder / files[index], classes);
  }
  return listed;
}

}  // namespace qport
