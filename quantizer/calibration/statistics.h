// What values each channel takes, streamed over the samples. Only extremes and counts are kept, so the
// result does not depend on the order in which threads finish.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "evaluation/samples/samples.h"
#include "quantizer/calibration/channels.h"

namespace qport::quantizer {

// The middle of a bin, of `bins` equal ones over the range.
inline float bin_centre(Range range, size_t bins, size_t bin) {
  return range.low + range.width() * (static_cast<float>(bin) + 0.5F) / static_cast<float>(bins);
}

struct ChannelStatistics {
  Range range;
  Range runner_up;  // at each end, the range without the sample that reached furthest
  uint64_t values = 0;
  std::vector<uint64_t> bins;  // over the range; without exact zeros, which any scale holds

  void add_sample(Range of_sample) {
    runner_up = runner_up.joined(range.cut_to(of_sample));
    range = range.joined(of_sample);
  }

  uint64_t nonzero() const { return std::accumulate(bins.begin(), bins.end(), uint64_t{0}); }

  // The mean of function(value).
  template <class Function>
  double mean_of(const Function& function) const {
    double sum = static_cast<double>(values - nonzero()) * function(0.0F);
    for (size_t bin = 0; bin < bins.size(); ++bin) {
      if (bins[bin] > 0)
        sum += static_cast<double>(bins[bin]) * function(bin_centre(range, bins.size(), bin));
    }
    return sum / static_cast<double>(std::max<uint64_t>(values, 1));
  }
  double mean() const;
  double mean_square() const;
};

using Statistics = std::vector<ChannelStatistics>;  // by ChannelId

// The samples that calibration uses, and how to run them.
struct UsedSamples {
  const Samples& source;
  std::vector<size_t> indices;
  std::string isa;

  // At most so many of the indices, evenly spaced.
  std::vector<size_t> spread(size_t most) const;
};

// Takes two passes: extremes, then histograms. A sample that brings NaN or infinity into a layer is named
// in a warning and removed from the set.
Statistics collect_statistics(const Graph& graph, const Channels& channels, UsedSamples& samples,
                              size_t bins);

}  // namespace qport::quantizer
