#include "vision/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "vision/placement.h"

namespace qport {
namespace {

constexpr int kWeightBits = 22;
constexpr int32_t kHalf = 1 << (kWeightBits - 1);
constexpr uint8_t kLetterboxGray = 114;
constexpr uint8_t kLineGray = 128;  // PaddleOCR pads with 0 on a scale of -1..1

// The source pixels from `first` on that make one resized pixel.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

double filter_value(Interpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::Bilinear) return std::max(0.0, 1 - x);
  constexpr double kSharpness = -0.5;
  if (x < 1) return ((kSharpness + 2) * x - (kSharpness + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * kSharpness : 0;
}

// The filter widens when shrinking, so that every source pixel counts.
Taps filter_taps(double centre, double scale, int64_t source_size, Interpolation interpolation) {
  const double widening = std::max(scale, 1.0);
  const double reach = widening * (interpolation == Interpolation::Bicubic ? 2 : 1);
  const auto first = std::max<int64_t>(0, static_cast<int64_t>(std::floor(centre - reach + 0.5)));
  const auto end = std::min(source_size, static_cast<int64_t>(std::floor(centre + reach + 0.5)));
  std::vector<double> weights;
  double total = 0;
  for (int64_t at = first; at < end; ++at) {
    weights.push_back(filter_value(interpolation, (static_cast<double>(at) - centre + 0.5) * (1 / widening)));
    total += weights.back();
  }
  Taps taps{.first = first};
  for (const double weight : weights) {
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kWeightBits))));
  }
  return taps;
}

std::vector<Taps> axis_taps(int64_t source_size, ResizedAxis axis, Interpolation interpolation) {
  const double scale = static_cast<double>(source_size) / static_cast<double>(axis.size);
  std::vector<Taps> taps;
  if (interpolation == Interpolation::Nearest) {
    double centre = scale / 2;  // summed and not multiplied, so that ties fall as Pillow's do
    for (int64_t at = 0; at < axis.first + axis.count; ++at, centre += scale) {
      const int64_t nearest = std::min(static_cast<int64_t>(centre), source_size - 1);
      if (at >= axis.first) taps.push_back({nearest, {1 << kWeightBits}});
    }
    return taps;
  }
  for (int64_t at = axis.first; at < axis.first + axis.count; ++at) {
    taps.push_back(filter_taps((static_cast<double>(at) + 0.5) * scale, scale, source_size, interpolation));
  }
  return taps;
}

uint8_t to_byte(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + kHalf) >> kWeightBits, 0, 255));
}

template <int Channels>
void resize_row(const uint8_t* row, const std::vector<Taps>& columns, uint8_t* result) {
  for (const Taps& taps : columns) {
    std::array<int32_t, Channels> sums{};
    const uint8_t* pixel = row + taps.first * Channels;
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += *pixel++ * weight;
    }
    for (const int32_t sum : sums) *result++ = to_byte(sum);
  }
}

void blend_rows(const uint8_t* row, const std::vector<int32_t>& weights, std::span<uint8_t> result) {
  std::vector<int32_t> sums(result.size());
  for (const int32_t weight : weights) {
    for (int32_t& sum : sums) sum += *row++ * weight;
  }
  std::ranges::transform(sums, result.begin(), to_byte);
}

// The part that lies inside the input, of an axis that is scaled to `size` and starts at `corner`.
ResizedAxis visible_part(int64_t size, int64_t corner, int64_t room) {
  const int64_t first = std::max<int64_t>(-corner, 0);
  return {size, first, std::min(size, room - corner) - first};
}

}  // namespace

Picture resize(const Picture& picture, ResizedAxis rows, ResizedAxis columns, Interpolation interpolation) {
  const std::vector<Taps> row_taps = axis_taps(picture.height, rows, interpolation);
  const std::vector<Taps> column_taps = axis_taps(picture.width, columns, interpolation);
  const int64_t line = columns.count * picture.channels;
  const int64_t top = row_taps.front().first;
  const int64_t bottom = row_taps.back().first + std::ssize(row_taps.back().weights);

  // Width first, rounding to bytes in between.
  std::vector<uint8_t> narrowed((bottom - top) * line);
  for (int64_t row = top; row < bottom; ++row) {
    const uint8_t* source = &picture.pixels[row * picture.width * picture.channels];
    (picture.channels == 1 ? resize_row<1> : resize_row<3>)(source, column_taps,
                                                            &narrowed[(row - top) * line]);
  }
  Picture result{rows.count, columns.count, picture.channels, std::vector<uint8_t>(rows.count * line)};
  for (int64_t row = 0; row < rows.count; ++row) {
    blend_rows(&narrowed[(row_taps[row].first - top) * line], row_taps[row].weights,
               std::span(result.pixels).subspan(row * line, line));
  }
  return result;
}

Picture scale_into(const Picture& picture, int64_t height, int64_t width, Interpolation interpolation) {
  const Extent scaled =
      place_picture({picture.height, picture.width}, {height, width}, {.fit = ImageFit::Letterbox}).scaled;
  return resize(picture, {scaled.height}, {scaled.width}, interpolation);
}

Picture fit_picture(const Picture& picture, Extent input, const Preprocessing& resolved) {
  const Placement place = place_picture({picture.height, picture.width}, input, resolved);
  Picture inner =
      resize(picture, visible_part(place.scaled.height, place.top, input.height),
             visible_part(place.scaled.width, place.left, input.width), resolved.interpolation.value());
  if (inner.height == input.height && inner.width == input.width) return inner;

  const int64_t channels = picture.channels;
  const uint8_t gray = resolved.fit == ImageFit::Line ? kLineGray : kLetterboxGray;
  Picture padded{input.height, input.width, channels,
                 std::vector<uint8_t>(input.height * input.width * channels, gray)};
  for (int64_t row = 0; row < inner.height; ++row) {
    std::copy_n(&inner.pixels[row * inner.width * channels], inner.width * channels,
                &padded.pixels[((place.top + row) * input.width + place.left) * channels]);
  }
  return padded;
}

}  // namespace qport
