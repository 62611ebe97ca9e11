#include "evaluation/verdict/screening.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "evaluation/samples/preprocess.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

// Such a sample costs all others more than three of their eight bits. Pixels left unscaled are 100 to 255
// times too large.
constexpr float kOutlierRatio = 10;
constexpr float kOtherScaleRatio = 50;
constexpr double kMostOutlyingPercent = 10;
constexpr float kBlankLevels = 6;             // of 255: a covered lens still has some noise
constexpr int64_t kFewestValuesOfBlank = 16;  // in a channel; fewer may be equal by chance
constexpr size_t kFewestLeft = 16;            // where most samples had to be left out
constexpr size_t kMostNamedSamples = 3;

enum class Flaw : uint8_t { None, NotFinite, Blank, Repeat, Outlier };

struct RowProfile {
  Flaw flaw = Flaw::None;
  size_t hash = 0;
  std::vector<float> peaks;  // the largest magnitude of each input; 0 where outliers are not sought
};

// Each channel has one value throughout, give or take the tolerance.
bool is_flat(std::span<const float> row, const Shape& shape, float tolerance) {
  const std::optional<ImageLayout> layout = image_layout(shape);
  const int64_t channels = layout ? shape[layout == ImageLayout::ChannelsFirst ? 1 : 3] : 1;
  const int64_t size = std::ssize(row) / channels;
  if (size < kFewestValuesOfBlank) return false;
  for (int64_t channel = 0; channel < channels; ++channel) {
    float lowest = kInfinity;
    float highest = -kInfinity;
    for (int64_t at = 0; at < size; ++at) {
      const float value =
          row[layout == ImageLayout::ChannelsLast ? at * channels + channel : channel * size + at];
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
      if (highest - lowest > tolerance) return false;
    }
  }
  return true;
}

class Screener {
 public:
  explicit Screener(const SampleSet& samples) : samples_(samples), rows_(samples.rows()) {
    Progress progress("checking samples", samples.size());
    parallel_for(samples.size(), [&](size_t batch, size_t /*worker*/) {
      const std::vector<Array> inputs = samples.load(batch);
      for (int64_t slot = 0; slot < samples.rows_in(batch); ++slot)
        profile(static_cast<int64_t>(batch) * samples.batch() + slot, inputs);
      progress.advance();
    });
    std::set<size_t> seen;
    for (RowProfile& row : rows_) {
      if (row.flaw == Flaw::None && !seen.insert(row.hash).second) row.flaw = Flaw::Repeat;
    }
    for (size_t input = 0; input < rows_.front().peaks.size(); ++input) mark_outliers(input);
  }

  // A batch runs whole, so one sample that would spoil the ranges takes its batch with it.
  Batches usable_batches() const {
    Batches batches;
    for (size_t batch = 0; batch < samples_.size(); ++batch) {
      const auto rows = std::span(rows_).subspan(batch * samples_.batch(), samples_.rows_in(batch));
      const auto has = [&](Flaw flaw) { return std::ranges::count(rows, flaw, &RowProfile::flaw) > 0; };
      if (has(Flaw::None) && !has(Flaw::NotFinite) && !has(Flaw::Outlier)) batches.push_back(batch);
    }
    return batches;
  }

  size_t count(Flaw flaw) const { return std::ranges::count(rows_, flaw, &RowProfile::flaw); }

  // One phrase for each kind of flaw that was found.
  std::vector<std::string> flaws() const {
    std::vector<std::string> phrases;
    const auto add = [&](Flaw flaw, std::string_view what) {
      if (count(flaw) > 0) phrases.push_back(text("{} {} ({})", count(flaw), what, names_of(flaw)));
    };
    add(Flaw::NotFinite, "with NaN or infinity");
    add(Flaw::Blank, "blank, of one colour throughout");
    add(Flaw::Repeat, "that repeat an earlier one");
    add(Flaw::Outlier,
        text("with values over {} times as large as is usual, as if left unscaled", kOutlierRatio));
    return phrases;
  }

 private:
  void profile(int64_t row, const std::vector<Array>& inputs) {
    const bool picture = samples_.picture_of(row).has_value();
    const std::vector<float>& deviation = samples_.preprocessing().deviation;
    const float level =
        samples_.preprocessing().pixel_input || deviation.empty() ? 1 : 1 / std::abs(deviation.front());
    RowProfile& found = rows_[row];
    bool blank = false;
    int64_t largest = -1;
    for (const Array& input : inputs) {
      const Array reals = dequantize(input);
      std::span<const float> values = reals.values<float>();
      if (const int64_t batch = samples_.batch(); !input.shape().empty() && input.shape().front() == batch)
        values = values.subspan(row % batch * (values.size() / batch), values.size() / batch);
      float peak = 0;
      for (const float value : values)
        peak = std::max(peak, std::isfinite(value) ? std::abs(value) : kInfinity);
      if (peak == kInfinity) found.flaw = Flaw::NotFinite;
      // Pictures cannot leave their range, and integers may be indices.
      found.peaks.push_back(picture || input.dtype() != DataType::F32 ? 0 : peak);
      found.hash = found.hash * 31 + std::hash<std::string_view>()(
                                         {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
      // Smaller inputs, such as a state or a scale, may well be constant.
      if (std::ssize(values) > largest)
        blank = is_flat(values, input.shape(), picture ? kBlankLevels * level : 0);
      largest = std::max(largest, std::ssize(values));
    }
    if (blank && found.flaw == Flaw::None) found.flaw = Flaw::Blank;
  }

  void mark_outliers(size_t input) {
    std::vector<float> peaks;
    for (const RowProfile& row : rows_) {
      if (row.flaw == Flaw::None && row.peaks[input] > 0) peaks.push_back(row.peaks[input]);
    }
    if (peaks.empty()) return;
    std::ranges::sort(peaks);
    // Samples that spread evenly over many sizes are real. Strays are parted from the rest by a gap.
    const size_t middle = (peaks.size() - 1) / 2;
    for (size_t below = 0; below + 1 < peaks.size(); ++below) {
      const Proportion above = {static_cast<int64_t>(peaks.size() - below - 1), std::ssize(peaks)};
      const bool few_above = above.percent() <= kMostOutlyingPercent || (above.hits == 1 && below > 0);
      const bool few_below = above.percent() >= 100 - kMostOutlyingPercent;
      if (few_above && peaks[below + 1] > kOutlierRatio * peaks[middle] &&
          2 * peaks[below] < peaks[below + 1]) {
        for (RowProfile& row : rows_) {
          if (row.flaw == Flaw::None && row.peaks[input] > peaks[below]) row.flaw = Flaw::Outlier;
        }
        return;
      }
      if (few_above || few_below || peaks[below + 1] <= kOtherScaleRatio * peaks[below]) continue;
      refuse(
          "the calibration samples are on two scales: {} reach at most {:.3g}, such as {}, and {} at least "
          "{:.3g}, such as {}; prepare them all as in training",
          below + 1, peaks[below], name_with_peak(input, peaks[below]), above.hits, peaks[below + 1],
          name_with_peak(input, peaks[below + 1]));
    }
  }

  std::string name_with_peak(size_t input, float peak) const {
    return samples_.row_name(
        std::ranges::find(rows_, peak, [&](const RowProfile& row) { return row.peaks[input]; }) -
        rows_.begin());
  }

  std::string names_of(Flaw flaw) const {
    std::vector<std::string> names;
    for (int64_t row = 0; row < std::ssize(rows_) && names.size() < kMostNamedSamples; ++row) {
      if (rows_[row].flaw == flaw) names.push_back(samples_.row_name(row));
    }
    return join(names) + (count(flaw) > names.size() ? ", ..." : "");
  }

  const SampleSet& samples_;
  std::vector<RowProfile> rows_;
};

}  // namespace

Batches screen_samples(const SampleSet& samples) {
  require(samples.rows() > 1,
          "there is only one sample, {}, whose ranges will not fit any other; give about 100 different ones",
          samples.name(0));
  const Screener screener(samples);
  const std::string flaws = join(screener.flaws(), "; ");
  const size_t left = screener.count(Flaw::None);
  const Batches batches = screener.usable_batches();
  const bool mostly_flawed =
      left < 2 || (left < kFewestLeft && 2 * left < static_cast<size_t>(samples.rows()));
  require(!mostly_flawed && !batches.empty(),
          "the {} calibration samples cannot stand for real input: there are {}; give about 100 different "
          "samples of what the model will see",
          samples.rows(), flaws);
  if (!flaws.empty()) warn("calibration leaves out samples: {}", flaws);
  return batches;
}

SampleSplit split_samples(const Batches& batches, size_t one_in, size_t most) {
  const size_t held = batches.size() < 2 ? 0 : std::clamp<size_t>(batches.size() / one_in, 1, most);
  SampleSplit split;
  for (size_t place = 0; place < batches.size(); ++place) {
    // The middle one of each stretch, since a short last batch is filled up with the first samples.
    const bool holds_out = split.held_out.size() < held &&
                           place == (2 * split.held_out.size() + 1) * batches.size() / (2 * held);
    (holds_out ? split.held_out : split.fitted).push_back(batches[place]);
  }
  return split;
}

}  // namespace qport
