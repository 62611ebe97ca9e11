// What values one channel takes. Only extremes and counts are kept, and they come out the same in whatever
// order the samples are added.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "ir/function.h"
#include "ir/types.h"

namespace qport::quantizer {

// Bins have an edge at zero and a power of two for their width. When the range outgrows them, neighbours
// merge, so one run over the samples gives both extremes and counts.
struct ChannelStatistics {
  Range range;
  Range runner_up;  // at each end, the range without the sample that reached furthest
  uint64_t values = 0;
  std::vector<uint64_t> bins;  // without exact zeros, which any scale holds
  int32_t bins_below_zero = 0;
  float bin_width = 0x1p-100F;  // the finest; its inverse must be finite

  // Makes room for the sample's values, in three quarters to one and a half times so many bins.
  void add_sample(Range of_sample, size_t usual_bins);

  // The part of the range that a bin covers.
  Range bin_range(size_t bin) const {
    const float low = static_cast<float>(static_cast<int32_t>(bin) - bins_below_zero) * bin_width;
    return {std::max(low, range.low), std::min(low + bin_width, range.high)};
  }
  float bin_centre(size_t bin) const { return bin_range(bin).low + bin_range(bin).width() / 2; }

  uint64_t nonzero() const { return std::accumulate(bins.begin(), bins.end(), uint64_t{0}); }

  // The mean of function(value).
  template <class Function>
  double mean_of(const Function& function) const {
    double sum = static_cast<double>(values - nonzero()) * function(0.0F);
    for (size_t bin = 0; bin < bins.size(); ++bin) {
      if (bins[bin] > 0) sum += static_cast<double>(bins[bin]) * function(bin_centre(bin));
    }
    return sum / static_cast<double>(std::max<uint64_t>(values, 1));
  }
  double mean() const;
  double mean_square() const;
};

// The values are split around the channels' axis, and must lie in the channels' ranges.
void count_values(std::span<const float> values, AxisSplit split, std::span<ChannelStatistics> channels);

}  // namespace qport::quantizer
