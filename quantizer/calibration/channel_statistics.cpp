#include "quantizer/calibration/channel_statistics.h"

#include <array>
#include <cmath>

namespace qport::quantizer {
namespace {

// Counted from the first bin above zero. Halving it, rounded down, gives the bin of twice the width.
int32_t bin_from_zero(float value, float bins_per_unit) {
  return static_cast<int32_t>(value * bins_per_unit) - (value < 0 ? 1 : 0);
}

// A long run of one channel's values.
void count_run(std::span<const float> run, ChannelStatistics& channel) {
  constexpr size_t kPiece = 512;  // finding the bins vectorizes and counting does not, so they take turns
  std::array<int32_t, kPiece> found{};
  const float bins_per_unit = 1 / channel.bin_width;
  uint64_t* const from_zero = channel.bins.data() + channel.bins_below_zero;
  for (size_t first = 0; first < run.size(); first += kPiece) {
    const std::span<const float> piece = run.subspan(first, std::min(kPiece, run.size() - first));
    for (size_t i = 0; i < piece.size(); ++i) found[i] = bin_from_zero(piece[i], bins_per_unit);
    for (size_t i = 0; i < piece.size(); ++i) from_zero[found[i]] += piece[i] != 0 ? 1 : 0;
  }
}

// Rows that have one value of each channel. Channels go a few at a time, so that their bins stay in cache.
void count_rows(std::span<const float> rows, std::span<ChannelStatistics> channels) {
  constexpr size_t kTogether = 16;
  constexpr size_t kValuesAtOnce = 1 << 17;  // and so do these
  const size_t pitch = channels.size();
  const size_t band = std::max<size_t>(kValuesAtOnce / pitch, 1) * pitch;
  for (size_t start = 0; start < rows.size(); start += band) {
    for (size_t first = 0; first < pitch; first += kTogether) {
      const size_t count = std::min(kTogether, pitch - first);
      std::array<float, kTogether> bins_per_unit{};
      std::array<uint64_t*, kTogether> from_zero{};
      for (size_t c = 0; c < count; ++c) {
        ChannelStatistics& channel = channels[first + c];
        bins_per_unit[c] = 1 / channel.bin_width;
        from_zero[c] = channel.bins.data() + channel.bins_below_zero;
      }
      std::array<int32_t, kTogether> found{};
      std::array<uint32_t, kTogether> amounts{};
      for (size_t at = start + first; at < std::min(start + band, rows.size()); at += pitch) {
        for (size_t c = 0; c < count; ++c) {
          found[c] = bin_from_zero(rows[at + c], bins_per_unit[c]);
          amounts[c] = rows[at + c] != 0 ? 1 : 0;
        }
        for (size_t c = 0; c < count; ++c) from_zero[c][found[c]] += amounts[c];
      }
    }
  }
}

}  // namespace

void ChannelStatistics::add_sample(Range of_sample, size_t usual_bins) {
  runner_up = runner_up.joined(range.cut_to(of_sample));
  range = range.joined(of_sample);

  const double narrowest = (double{range.high} - range.low) / (1.5 * static_cast<double>(usual_bins));
  const int doublings = narrowest < bin_width ? 0 : std::ilogb(narrowest) + 1 - std::ilogb(bin_width);
  bin_width = std::ldexp(bin_width, doublings);
  const int32_t below = -bin_from_zero(range.low, 1 / bin_width);
  const int32_t count = below + bin_from_zero(range.high, 1 / bin_width) + 1;
  if (doublings == 0 && count == std::ssize(bins)) return;
  std::vector<uint64_t> merged(count);
  for (int32_t bin = 0; bin < std::ssize(bins); ++bin)
    merged[below + ((bin - bins_below_zero) >> std::min(doublings, 31))] += bins[bin];
  bins = std::move(merged);
  bins_below_zero = below;
}

double ChannelStatistics::mean() const {
  return mean_of([](double value) { return value; });
}

double ChannelStatistics::mean_square() const {
  return mean_of([](double value) { return value * value; });
}

void count_values(std::span<const float> values, AxisSplit split, std::span<ChannelStatistics> channels) {
  for (ChannelStatistics& channel : channels) channel.values += split.outer * split.inner;
  if (split.inner == 1 && split.size > 1) return count_rows(values, channels);
  if (split.size == 1) return count_run(values, channels[0]);
  for (int64_t run = 0; run < split.outer * split.size; ++run)
    count_run(values.subspan(run * split.inner, split.inner), channels[run % split.size]);
}

}  // namespace qport::quantizer
