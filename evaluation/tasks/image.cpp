// A picture made from a picture: super-resolution, denoising, enhancement.
#include <algorithm>
#include <cmath>

#include "evaluation/measures/deviation.h"
#include "evaluation/samples/preprocess.h"
#include "evaluation/tasks/tasks.h"
#include "support/text.h"

namespace qport {
namespace {

// At 35 dB the error is that of a good JPEG. At 25 it is 14 levels of 255, and plain to see.
constexpr GradeBounds kPsnrBounds = {.good_from = 35, .poor_below = 25};
constexpr double kAlikeLevels = 3;  // of 255
constexpr double kLeastLikenessToInput = 0.8;

class ImageTask : public Task {
 public:
  ImageTask(size_t output, double peak) : output_(output), peak_(peak) {}

  std::string description() const override { return text("a picture whose values span {:.3g}", peak_); }
  bool reads(size_t output) const override { return output == output_; }

  SampleOutcome compare(const SampleAnswers& sample) const override {
    const Record record = record_of(sample);
    return {record.squared_error, record};
  }

  TaskFigures summarize(std::span<const SampleOutcome> outcomes) const override {
    const auto mean_of = [&](double Record::*field, const SampleFilter& counts) {
      double sum = 0;
      double count = 0;
      for (size_t sample = 0; sample < outcomes.size(); ++sample) {
        if (!counts(sample)) continue;
        sum += std::any_cast<const Record&>(outcomes[sample].record).*field;
        ++count;
      }
      return sum / count;
    };
    const Estimate psnr = jackknife(outcomes.size(), [&](const SampleFilter& counts) {
                            return psnr_of(mean_of(&Record::squared_error, counts));
                          }).held_within(-kIdenticalDb, kIdenticalDb);
    return {
        .agreement_title = "Values within 3 levels",
        .agreement =
            jackknife(outcomes.size(), std::bind_front(mean_of, &Record::alike_percent)).held_within(0, 100),
        .details = {{"psnr_db", "PSNR", psnr, " dB"}},
        .judgement = judge_figure(psnr, kPsnrBounds),
        .evidence = text("PSNR against the reference is {:.1f} dB", psnr.value)};
  }

  Illustration illustrate(const SampleAnswers& sample) const override {
    return {.summary = text("PSNR {:.1f} dB", psnr_of(record_of(sample).squared_error))};
  }

 private:
  struct Record {
    double squared_error = 0;  // the mean
    double alike_percent = 0;
  };

  double psnr_of(double squared_error) const { return decibels(peak_ * peak_, squared_error); }

  Record record_of(const SampleAnswers& sample) const {
    const std::span<const float> expected = sample.expected[output_].values<float>();
    const std::span<const float> actual = sample.actual[output_].values<float>();
    Deviation deviation;
    deviation.add(expected, actual);
    Proportion alike;
    for (size_t at = 0; at < expected.size(); ++at)
      alike.add(std::abs(expected[at] - actual[at]) <= kAlikeLevels / 255 * peak_);
    return {deviation.noise / static_cast<double>(expected.size()), alike.percent()};
  }

  size_t output_;
  double peak_;
};

// The sum of the channels at evenly spread places.
std::vector<double> brightness_on_grid(const Array& picture, Extent grid) {
  const Extent size = *picture_extent(picture);
  const bool planes = image_layout(picture.shape()) == ImageLayout::ChannelsFirst;
  const int64_t pixels = size.height * size.width;
  const int64_t channels = picture.shape()[planes ? 1 : 3];
  std::vector<double> sums;
  for (int64_t place = 0; place < grid.height * grid.width; ++place) {
    const int64_t pixel = place / grid.width * size.height / grid.height * size.width +
                          place % grid.width * size.width / grid.width;
    double& sum = sums.emplace_back();
    for (int64_t channel = 0; channel < channels; ++channel)
      sum += picture.values<float>()[planes ? channel * pixels + pixel : pixel * channels + channel];
  }
  return sums;
}

// Pearson's correlation of the output's brightness with the input's, over all examples.
double likeness_to_input(const TaskClues& clues, size_t output, Extent grid) {
  std::vector<float> before;
  std::vector<float> after;
  const auto append_centred = [&](const Array& picture, std::vector<float>& all) {
    const std::vector<double> values = brightness_on_grid(picture, grid);
    double mean = 0;
    for (const double value : values) mean += value / static_cast<double>(values.size());
    for (const double value : values) all.push_back(static_cast<float>(value - mean));
  };
  for (const SampleAnswers& example : clues.examples) {
    append_centred(example.input, before);
    append_centred(example.expected[output], after);
  }
  Deviation deviation;
  deviation.add(before, after);
  return deviation.signal > 0 ? deviation.cosine() : 0;
}

// Pictures come as 0..1, -1..1 or 0..255, and overshoot a little. Any other is taken to span what was seen.
double peak_of(const TaskClues& clues, size_t output) {
  if (clues.all_within(output, -0.3F, 1.5F)) return 1;
  if (clues.all_within(output, -1.5F, 1.5F)) return 2;
  constexpr float kBrighterThanNormalized = 32;
  if (clues.all_within(output, -75, 380) && !clues.all_within(output, -75, kBrighterThanNormalized))
    return 255;
  const auto [lowest, highest] = std::ranges::minmax(clues.output(output).values<float>());
  return highest > lowest && std::isfinite(highest - lowest) ? highest - lowest : 1;
}

}  // namespace

std::unique_ptr<Task> recognize_image(const TaskClues& clues) {
  const std::optional<Extent> input = picture_extent(clues.examples.front().input);
  for (size_t output = 0; output < (clues.declared ? clues.outputs() : 1); ++output) {
    const std::optional<Extent> size = picture_extent(clues.output(output));
    if (!size) continue;
    constexpr int64_t kSmallestSide = 8;
    const bool same_scene = input && std::min(input->height, input->width) >= kSmallestSide &&
                            size->height >= input->height &&
                            size->height * input->width == size->width * input->height &&
                            likeness_to_input(clues, output, *input) >= kLeastLikenessToInput;
    if (clues.declared || same_scene) return std::make_unique<ImageTask>(output, peak_of(clues, output));
  }
  return nullptr;
}

}  // namespace qport
