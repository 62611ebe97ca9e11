#include "report/class_map.h"

#include <algorithm>
#include <cmath>

#include "evaluation/samples/preprocess.h"

namespace qport {
namespace {

constexpr int64_t kSmallestMapSide = 8;
constexpr int64_t kCoarsestStride = 8;
constexpr int64_t kPixelsPerCountedClass = 1000;

// Equal to the input's size, or a fraction of it.
bool covers_picture(int64_t height, int64_t width, int64_t input_height, int64_t input_width) {
  if (height < kSmallestMapSide || width < kSmallestMapSide) return false;
  if (height > input_height || height * kCoarsestStride < input_height) return false;
  return std::abs(height * input_width - width * input_height) <= std::max(input_height, input_width);
}

bool sums_to_one(const Array& output, int64_t axis) {
  const AxisSplit split = split_at(output.shape(), axis);
  double sum = 0;
  for (const float value : output.values<float>()) sum += value;
  return std::abs(sum / static_cast<double>(split.outer * split.inner) - 1) < 1e-3;
}

std::vector<int64_t> classes_of(const ClassMapRule& rule, const Array& output) {
  if (rule.kind == ClassMapRule::Kind::Given) return output.to_integers();
  const AxisSplit split = split_at(output.shape(), rule.class_axis);
  std::vector<int64_t> classes(split.outer * split.inner);
  for (int64_t pixel = 0; pixel < std::ssize(classes); ++pixel) {
    const float* scores =
        &output.values<float>()[pixel / split.inner * split.size * split.inner + pixel % split.inner];
    int64_t& best = classes[pixel];
    if (rule.kind == ClassMapRule::Kind::Threshold) best = *scores > 0.5F ? 1 : 0;
    for (int64_t other = 1; other < split.size; ++other) {
      if (scores[other * split.inner] > scores[best * split.inner]) best = other;
    }
  }
  return classes;
}

}  // namespace

std::optional<ClassMapRule> find_class_map(const Shape& input, const Array& output) {
  using Kind = ClassMapRule::Kind;
  if (output.dtype() != DataType::F32) return ClassMapRule{Kind::Given};
  const std::optional<ImageLayout> layout = image_layout(input);
  const Shape& shape = output.shape();
  if (!layout || shape.size() != 4 || output.elements() == 0) return std::nullopt;
  const size_t input_rows = layout == ImageLayout::ChannelsFirst ? 2 : 1;
  for (const size_t rows : {input_rows, 3 - input_rows}) {
    if (!covers_picture(shape[rows], shape[rows + 1], input[input_rows], input[input_rows + 1])) continue;
    const int64_t axis = rows == 2 ? 1 : 3;
    if (shape[axis] == 1) {
      const bool mask =
          std::ranges::all_of(output.values<float>(), [](float value) { return value >= 0 && value <= 1; });
      return mask ? std::optional(ClassMapRule{Kind::Threshold, axis}) : std::nullopt;
    }
    const bool colour_picture =
        shape[axis] == 3 && shape[rows] == input[input_rows] && !sums_to_one(output, axis);
    return colour_picture ? std::nullopt : std::optional(ClassMapRule{Kind::HighestScore, axis});
  }
  return std::nullopt;
}

void MapAgreement::add(const ClassMapRule& rule, const Array& expected, const Array& actual) {
  const std::vector<int64_t> wanted = classes_of(rule, expected);
  const std::vector<int64_t> got = classes_of(rule, actual);
  for (size_t pixel = 0; pixel < wanted.size(); ++pixel) {
    const bool same = wanted[pixel] == got[pixel];
    pixels.add(same);
    overlaps[wanted[pixel]].add(same);
    if (!same) overlaps[got[pixel]].add(false);
  }
}

void MapAgreement::merge(const MapAgreement& other) {
  pixels.merge(other.pixels);
  for (const auto& [label, overlap] : other.overlaps) overlaps[label].merge(overlap);
}

double MapAgreement::mean_iou() const {
  double sum = 0;
  int counted = 0;
  for (const auto& [label, overlap] : overlaps) {
    if (overlap.trials * kPixelsPerCountedClass < pixels.trials) continue;
    sum += overlap.percent();
    ++counted;
  }
  return counted == 0 ? pixels.percent() : sum / counted;
}

}  // namespace qport
