// Where a channel's values lie. A Range always holds zero, which hides how far from zero they may all be.
#pragma once

#include "passes/projections.h"
#include "quantizer/calibration/calibration.h"

namespace qport::quantizer {

struct Spread {
  float low;
  float mean;
  float high;

  float width() const { return high - low; }
  // How far the values get from a point.
  float reach_from(float centre) const { return std::max(high - centre, centre - low); }
};

// For each channel of the tensor, to within a bin of its histogram.
std::vector<Spread> spreads_of(const Calibration& calibration, TensorId tensor);

// Notes that the tensor's channels, along the axis, have been mapped once more.
void record_map(Origin& origin, int64_t axis, const passes::ChannelMap& map);

}  // namespace qport::quantizer
