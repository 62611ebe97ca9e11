// Where a channel's values lie. A Range always holds zero, which hides how far from zero they may all be.
#pragma once

#include "ir/builder.h"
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

// Combines x with a constant that has a value for each entry along the axis.
TensorId by_channel(Builder& build, BinaryKind kind, TensorId x, int64_t axis, std::span<const float> values);
std::vector<float> inverses(std::span<const float> gains);

// Notes that the tensor's channels, along the axis, have been mapped once more.
void record_map(Origin& origin, int64_t axis, const passes::ChannelMap& map);

}  // namespace qport::quantizer
