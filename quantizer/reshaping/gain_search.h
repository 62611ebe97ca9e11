// Finds the gains for which the predicted rounding noise of a whole network is least.
//
// A scale's noise is its range squared, times the sum of weight / gain^2 over its channels. One gain may
// serve channels under several scales, as along a residual stream, so no scale can be settled alone.
#pragma once

#include <span>
#include <vector>

#include "ir/function.h"

namespace qport::quantizer {

// The channels that are rounded with one scale.
struct SharedScale {
  struct Channel {
    size_t gain;    // which of the gains it takes
    Range range;    // that it needs, before the gain
    double weight;  // its noise at the outputs if the scale's range were 1
  };
  std::vector<Channel> channels;

  double noise(std::span<const float> gains) const;
};

struct GainLimit {
  float most = kInfinity;  // its size is from 1 to this
  bool may_negate = true;

  static constexpr GainLimit pinned() { return {1, false}; }
  void tighten(GainLimit other) {
    most = std::min(most, other.most);
    may_negate = may_negate && other.may_negate;
  }
};

// A negative gain turns a channel over, so that all of a tensor's channels reach furthest on the same side.
std::vector<float> search_gains(std::span<const SharedScale> scales, std::span<const GainLimit> limits);

}  // namespace qport::quantizer
