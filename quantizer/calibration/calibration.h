// A float graph with all that is known about its activations.
#pragma once

#include "quantizer/calibration/statistics.h"

namespace qport::quantizer {

struct Calibration {
  Calibration(Graph float_graph, UsedSamples& samples, size_t bins);

  Range tensor_range(TensorId tensor) const;
  // The channel's range, less what its readers cannot tell apart.
  Range useful_range(ChannelId channel) const {
    return statistics[channel].range.cut_to(useful_by_channel[channel]);
  }
  // By how much to stretch a range that rests on so many values, for those that calibration did not see.
  float margin(uint64_t observed_values) const;
  // The same for a range that all of a tensor's channels share.
  float shared_margin(uint64_t observed_values) const;
  // The importance of an error made before a layer's activation.
  double importance_before_activation(const Node& layer, int64_t output) const;

  Graph graph;
  Uses uses;
  Channels channels;
  Statistics statistics;
  size_t sample_count;
  // By tensor: outside this range its readers give the same answer as at the range's ends.
  std::vector<Range> useful;
  std::vector<Range> useful_by_channel;  // narrower where the channels carry gains
  // By tensor: what its producer could give for any input.
  std::vector<Range> reachable;
  // By channel: the relative squared error of the outputs for a unit of squared error in one element.
  std::vector<double> importance;
};

// A calibration on a few of the samples, for choices that only have to be about right. Samples that it leaves
// out are named, and removed from the whole set too.
struct Pilot {
  Pilot(Graph graph, UsedSamples& all, size_t bins);

  UsedSamples samples;
  Calibration calibration;
};

std::vector<double> estimate_importance(const Calibration& calibration);

// The mean squared slope of an activation, judged from the values that came out of it.
double mean_squared_slope(const Function& activation, const ChannelStatistics& result);

}  // namespace qport::quantizer
