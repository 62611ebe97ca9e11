// Runs the float graph over the samples, and gathers each channel's statistics.
#pragma once

#include <vector>

#include "evaluation/samples/samples.h"
#include "quantizer/calibration/channel_statistics.h"
#include "quantizer/calibration/channels.h"

namespace qport::quantizer {

using Statistics = std::vector<ChannelStatistics>;  // by ChannelId

// The samples that calibration uses, and how to run them.
struct UsedSamples {
  const Samples& source;
  std::vector<size_t> indices;
  std::string isa;

  // At most so many of the indices, evenly spaced.
  std::vector<size_t> spread(size_t most) const;
};

// A sample that brings NaN or infinity into a layer is named in a warning and removed from the set.
Statistics collect_statistics(const Graph& graph, const Channels& channels, UsedSamples& samples,
                              size_t bins);

}  // namespace qport::quantizer
