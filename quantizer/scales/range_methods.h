// Chooses the range that a set of codes should cover, from a weighted histogram.
#pragma once

#include <vector>

#include "quantizer/calibration/statistics.h"
#include "quantizer/options.h"

namespace qport::quantizer {

struct Histogram {
  Histogram(Range span, size_t bins) : range(span), weights(bins) {}

  // Values outside `useful` count as lying at its ends.
  void add(const ChannelStatistics& channel, Range useful, double weight);

  Range range;
  std::vector<double> weights;
};

struct RangeRequest {
  RangeMethod method;
  double percentile;
  int steps;       // the number of codes, less one
  bool symmetric;  // the codes will cover -x..x, whatever the range
};

Range choose_range(const Histogram& histogram, const RangeRequest& request);

// How many bins a channel's histogram needs for the method.
size_t histogram_bins(RangeMethod method);

}  // namespace qport::quantizer
