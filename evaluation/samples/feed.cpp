#include "evaluation/samples/feed.h"

#include <algorithm>

#include "evaluation/samples/npy.h"
#include "evaluation/samples/preprocess.h"
#include "support/messages.h"

namespace qport {
namespace {

bool takes_reals(const TensorType& input) { return input.dtype == DataType::F32 || input.quantized(); }

Picture picture_in_npy(const NpyFile& npy, const PixelRows& stored, int64_t row) {
  const int64_t area = stored.height * stored.width;
  std::vector<float> levels(area * stored.channels);
  npy.read(row * std::ssize(levels), levels);
  const bool planar = stored.layout == ImageLayout::ChannelsFirst;
  Picture picture{.height = stored.height, .width = stored.width};
  picture.pixels.reserve(area * 3);
  for (int64_t pixel = 0; pixel < area; ++pixel) {
    for (const int64_t colour : {0, 1, 2}) {
      const int64_t channel = colour % stored.channels;
      picture.pixels.push_back(
          static_cast<uint8_t>(levels[planar ? channel * area + pixel : pixel * stored.channels + channel]));
    }
  }
  return picture;
}

// For a quantized port, integers are codes and not real values.
void codes_to_reals(const TensorType& port, int64_t first_element, std::span<float> values) {
  const DataTypeInfo& limits = info(port.dtype);
  const AxisSplit split = quantization_channels(port);
  for (float& value : values) {
    const auto code = static_cast<int64_t>(value);
    if (code < limits.lowest_code || code > limits.highest_code)
      refuse("the code {} does not fit {}", code, limits.name);
    const int64_t channel = first_element++ / split.inner % split.size;
    value = port.quant.step(channel) * static_cast<float>(code - port.quant.zero_point(channel));
  }
}

}  // namespace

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
    has_pictures_ |= file.is_preprocessed();
  }
  std::erase_if(files, faulty);
  files_ = std::make_shared<const std::vector<SampleFile>>(std::move(files));
}

void Feed::prepare(const TensorType& input, const Preprocessing& chosen) {
  const bool same_rows = std::ranges::all_of(files(), &SampleFile::is_preprocessed)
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
  const bool normalized = !preprocessing_.mean.empty() || !preprocessing_.deviation.empty();
  preprocessing_ = resolve_preprocessing(preprocessing_, input.shape);
  require(
      normalized,
      "the model does not say how its pictures are normalized, and a wrong guess would ruin it; give what it "
      "was trained with: --preset imagenet, --mean 0 --std 255 for 0..1, --mean 127.5 --std 127.5 for -1..1, "
      "or --mean 0 --std 1 for plain pixels");
  const auto as_bytes = std::ranges::find_if(
      files(), [](const SampleFile& file) { return file.pixels && file.pixels->channels == 3; });
  if (as_bytes != files().end() && preprocessing_.color == ColorOrder::Bgr) {
    refuse(
        "{} holds pixels, but cannot tell whether they are RGB or already the BGR that the model takes; give "
        "image files, or normalized floats",
        path_of(*as_bytes).string());
  }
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
    const auto require_unchanged = [&](int64_t elements) {
      require(elements <= element_count(npy.shape()), "{} changed while it was in use", path.string());
    };
    if (file.pixels) {
      const PixelRows& stored = *file.pixels;
      require_unchanged(file.rows * stored.height * stored.width * stored.channels);
      const Picture picture = picture_in_npy(npy, stored, row - file.first_row);
      std::ranges::copy(preprocess(picture, preprocessing_, input_.shape), values.begin());
      return;
    }
    require_unchanged(file.rows * count);
    within(path.string(), [&] {
      npy.read((row - file.first_row) * count, values);
      if (input_.quantized() && npy.holds_integers()) {
        codes_to_reals(input_, slot * count, batch.mutable_values<float>().subspan(slot * count, count));
      }
    });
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
