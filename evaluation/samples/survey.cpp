#include "evaluation/samples/survey.h"

#include <algorithm>

#include "evaluation/samples/npy.h"
#include "evaluation/samples/preprocess.h"
#include "support/file_watcher.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

Shape without_first(const Shape& shape) {
  return shape.empty() ? shape : Shape(shape.begin() + 1, shape.end());
}

bool differs_only_in_size(const Shape& row, const Shape& input) {
  if (input.size() != 4 || row.size() != 3 || batch_of(input) != 1 || element_count(row) == 0) return false;
  const size_t channels = image_layout(input) == ImageLayout::ChannelsLast ? 2 : 0;
  return row[channels] == input[channels + 1];
}

// A file has a first axis that counts rows, or is one row. Nothing unless they have the input's size.
std::optional<int64_t> rows_of_input_size(const Shape& shape, const Shape& input) {
  if (same_but_for_unit_axes(shape, input)) return batch_of(input);
  if (element_count(input) == 0) return std::nullopt;
  const Shape row = without_first(input);
  if (same_but_for_unit_axes(shape, row)) return 1;
  const bool counts_rows =
      !shape.empty() && shape.front() > 0 && same_but_for_unit_axes(without_first(shape), row);
  return counts_rows ? std::optional(shape.front()) : std::nullopt;
}

// Pictures are stored as the input has them, or at any size as image libraries give them: [H, W, 3].
bool survey_pixels(const Shape& shape, const Shape& input, ImageLayout layout, SampleFile& file) {
  if (const std::optional<int64_t> rows = rows_of_input_size(shape, input)) {
    file.rows = *rows;
    file.pixels = layout == ImageLayout::ChannelsFirst ? PixelRows{input[2], input[3], input[1], layout}
                                                       : PixelRows{input[1], input[2], input[3], layout};
  } else if ((shape.size() == 3 || shape.size() == 4) && shape.back() == 3 && element_count(shape) > 0) {
    file.rows = shape.size() == 4 ? shape.front() : 1;
    file.pixels = PixelRows{shape[shape.size() - 3], shape[shape.size() - 2], 3};
  }
  return file.pixels.has_value();
}

bool survey_tensors(const Shape& shape, const Shape& input, bool exact, SampleFile& file) {
  if (const std::optional<int64_t> rows = rows_of_input_size(shape, input)) {
    file.rows = *rows;
    return !exact || file.rows % batch_of(input) == 0;
  }
  const bool one_row = shape.size() + 1 == input.size();
  file.other_size = one_row ? shape : without_first(shape);
  file.rows = one_row || shape.empty() ? 1 : shape.front();
  return !exact && file.rows > 0 && differs_only_in_size(file.other_size, input);
}

void survey_npy(const Path& path, const Shape& input, const SurveyRules& rules, SampleFile& file) {
  const NpyFile npy = NpyFile::open(path);
  const std::optional<ImageLayout> layout = image_layout(input, rules.layout);
  const bool pixels = rules.bytes_are_pixels && layout && npy.holds_unsigned_bytes();
  require(
      pixels ? survey_pixels(npy.shape(), input, *layout, file)
             : survey_tensors(npy.shape(), input, rules.exact, file),
      "{} has the shape {}, but the model takes {} or a multiple on the first axis; save it in that shape, "
      "or change the model's with --input-shape",
      path.string(), to_string(npy.shape()), to_string(input));
}

bool is_picture(const Path& path) {
  return has_image_extension(path) || (!has_npy_extension(path) && !looks_like_npy(read_file(path)));
}

}  // namespace

bool same_but_for_unit_axes(Shape first, Shape second) {
  std::erase(first, 1);
  std::erase(second, 1);
  return first == second;
}

int64_t batch_of(const Shape& input) { return input.empty() ? 1 : std::max<int64_t>(input.front(), 1); }

std::vector<SampleFile> survey_files(const FolderListing& listing, const Shape& input,
                                     const SurveyRules& rules) {
  std::vector<SampleFile> files;
  for (const std::string& name : listing.files) {
    announce_reading(listing.root /
                     name);  // a sample that is also the output stops the command, and is not skipped
    files.push_back({name, is_picture(listing.root / name)});
  }
  if (std::ranges::any_of(files, &SampleFile::picture)) load_image_codec();
  Progress progress("reading samples", files.size());
  parallel_for(files.size(), [&](size_t index, size_t /*worker*/) {
    SampleFile& file = files[index];
    try {
      if (file.picture) {
        check_picture(listing.root / file.name);
      } else {
        survey_npy(listing.root / file.name, input, rules, file);
      }
    } catch (const Refusal& refusal) {
      file.fault = refusal.what();
    }
    progress.advance();
  });
  return files;
}

}  // namespace qport
