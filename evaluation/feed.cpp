#include "evaluation/feed.h"

#include <algorithm>

#include "evaluation/npy.h"
#include "evaluation/preprocess.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

Shape without_first(const Shape& shape) {
  return shape.empty() ? shape : Shape(shape.begin() + 1, shape.end());
}

int64_t batch_of(const Shape& input) { return input.empty() ? 1 : std::max<int64_t>(input.front(), 1); }

bool takes_reals(const TensorType& input) { return input.dtype == DataType::F32 || input.quantized(); }

bool differs_only_in_size(const Shape& row, const Shape& input) {
  if (input.size() != 4 || row.size() != 3 || batch_of(input) != 1 || element_count(row) == 0) return false;
  const size_t channels = image_layout(input) == ImageLayout::ChannelsLast ? 2 : 0;
  return row[channels] == input[channels + 1];
}

void survey_npy(const Path& path, const Shape& input, bool exact, SampleFile& file) {
  const Shape shape = NpyFile::open(path).shape();
  if (same_but_for_unit_axes(shape, input)) {
    file.rows = batch_of(input);
    return;
  }
  // A file has a first axis that counts rows, or is one row.
  const bool one_row = shape.size() == without_first(input).size();
  const Shape row = one_row ? shape : without_first(shape);
  file.rows = one_row || shape.empty() ? 1 : shape.front();
  const bool same_size = row == without_first(input);
  if (!same_size) file.other_size = row;
  const bool fits =
      exact ? same_size && file.rows % batch_of(input) == 0 : same_size || differs_only_in_size(row, input);
  require(
      fits && file.rows > 0 && element_count(input) > 0,
      "{} has the shape {}, but the model takes {} or a multiple on the first axis; save it in that shape, "
      "or change the model's with --input-shape",
      path.string(), to_string(shape), to_string(input));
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

std::vector<SampleFile> survey_files(const FolderListing& listing, const TensorType& input, bool exact) {
  std::vector<SampleFile> files;
  for (const std::string& name : listing.files) files.push_back({name, is_picture(listing.root / name)});
  if (std::ranges::any_of(files, &SampleFile::picture)) load_image_codec();
  Progress progress("reading samples", files.size());
  parallel_for(files.size(), [&](size_t index, size_t /*worker*/) {
    SampleFile& file = files[index];
    try {
      if (file.picture) {
        check_picture(listing.root / file.name);
      } else {
        survey_npy(listing.root / file.name, input.shape, exact, file);
      }
    } catch (const Refusal& refusal) {
      file.fault = refusal.what();
    }
    progress.advance();
  });
  return files;
}

Feed::Feed(Path root, std::vector<SampleFile> files, TensorType input)
    : root_(std::move(root)), input_(std::move(input)) {
  const auto faulty = [](const SampleFile& file) { return !file.fault.empty(); };
  if (std::ranges::all_of(files, faulty)) {
    require(files.size() > 1, "{}", files.front().fault);
    refuse("none of the {} files in {} can be used; the first: {}", files.size(), root_.string(),
           files.front().fault);
  }
  int64_t rows = 0;
  for (SampleFile& file : files) {
    if (faulty(file)) {
      warn("skipped a file: {}", file.fault);
      continue;
    }
    file.first_row = rows;
    rows += file.rows;
    has_pictures_ |= file.picture;
  }
  std::erase_if(files, faulty);
  files_ = std::make_shared<const std::vector<SampleFile>>(std::move(files));
}

void Feed::prepare(const TensorType& input, const Preprocessing& chosen) {
  const bool same_rows = std::ranges::all_of(files(), &SampleFile::picture)
                             ? batch_of(input.shape) == batch()
                             : input.elements() == input_.elements();
  require(same_rows, "it takes {}, but the samples are {}; give all models the same --input-shape",
          to_string(input.shape), to_string(input_.shape));
  // Some formats pad every shape to four axes, but of equal rank, shapes must be equal.
  require(has_pictures_ || input.rank() != input_.rank() || input.shape == input_.shape,
          "it takes {}, but the samples are {}", to_string(input.shape), to_string(input_.shape));
  input_ = input;
  preprocessing_ = chosen;
  if (!has_pictures_) return;
  if (!takes_reals(input) && chosen.deviation.empty()) preprocessing_.deviation = {1};  // 0..1 would all be 0
  preprocessing_ = resolve_preprocessing(preprocessing_, input.shape);
}

const SampleFile& Feed::file_of(int64_t row) const {
  return *std::prev(std::ranges::upper_bound(files(), row, {}, &SampleFile::first_row));
}

int64_t Feed::batch() const { return batch_of(input_.shape); }

void Feed::read_row(int64_t row, int64_t slot, Array& batch) const {
  const SampleFile& file = file_of(row);
  const Path path = path_of(file);
  const int64_t count = batch.elements() / this->batch();
  const auto fill = [&](auto values) {
    if (file.picture) {
      std::ranges::copy(preprocess(read_picture(path), preprocessing_, input_.shape), values.begin());
      return;
    }
    const NpyFile npy = NpyFile::open(path);
    const int64_t first = (row - file.first_row) * count;
    require(first + count <= element_count(npy.shape()), "{} changed while it was in use", path.string());
    within(path.string(), [&] { npy.read(first, values); });
  };
  if (batch.dtype() == DataType::F32) {
    fill(batch.mutable_values<float>().subspan(slot * count, count));
  } else {
    fill(batch.mutable_values<int64_t>().subspan(slot * count, count));
  }
}

Array Feed::load(size_t batch_index) const {
  const int64_t first = static_cast<int64_t>(batch_index) * batch();
  Shape shape = input_.shape;
  const Shape& other_size = file_of(first).other_size;
  if (!other_size.empty()) std::ranges::copy(other_size, shape.begin() + 1);

  const bool real = takes_reals(input_);
  Array values({.dtype = real ? DataType::F32 : DataType::I64, .shape = shape});
  for (int64_t slot = 0; slot < batch(); ++slot) read_row((first + slot) % rows(), slot, values);
  if (values.dtype() == input_.dtype) return values;
  if (real) return quantize(values, input_.dtype, input_.quant);
  return Array::integers({.dtype = input_.dtype, .shape = shape}, values.values<int64_t>());
}

}  // namespace qport
