#include "quantizer/reshaping/gain_search.h"

#include <cmath>

namespace qport::quantizer {
namespace {

// Each end of a range is the furthest of its channels' ends. The search takes their 16-norm for that, which
// is smooth and makes the problem convex in the gains' logarithms. It also leaves channels that matter little
// a bit short of the end, which suits those that calibration saw little of.
constexpr double kNorm = 16;

double to_the_norm(double value) {
  for (int squaring = 0; squaring < 4; ++squaring) value *= value;
  return value;
}

Range with_gain(const SharedScale::Channel& channel, std::span<const float> gains) {
  return Range::around(channel.range.low * gains[channel.gain], channel.range.high * gains[channel.gain]);
}

Range covered_range(const SharedScale& scale, std::span<const float> gains) {
  Range covered;
  for (const SharedScale::Channel& channel : scale.channels)
    covered = covered.joined(with_gain(channel, gains));
  return covered;
}

// 1 or -1 for each gain, by the side to which its channels reach further.
std::vector<float> choose_signs(std::span<const SharedScale> scales, std::span<const GainLimit> limits) {
  std::vector<float> leanings(limits.size());
  for (const SharedScale& scale : scales) {
    for (const auto& [gain, range, weight] : scale.channels) {
      if (range.width() > 0) leanings[gain] += (range.high + range.low) / range.width();
    }
  }
  std::vector<float> signs;
  for (size_t k = 0; k < limits.size(); ++k)
    signs.push_back(limits[k].may_negate && leanings[k] < 0 ? -1 : 1);
  return signs;
}

// The two parts of the noise's derivative by a gain's logarithm.
struct Forces {
  double up = 0;    // its own channels' noise falls
  double down = 0;  // the ranges grow
};

void add_forces(const SharedScale& scale, std::span<const float> gains, std::vector<Forces>& forces) {
  const Range covered = covered_range(scale, gains);
  const auto pressure = [&](const SharedScale::Channel& channel, float Range::*end) {
    return covered.*end == 0 ? 0 : to_the_norm(with_gain(channel, gains).*end / covered.*end);
  };
  const auto weight_of = [&](const SharedScale::Channel& channel) {
    return channel.weight / gains[channel.gain] / gains[channel.gain];
  };
  double weights = 0;
  double on_low = 0;
  double on_high = 0;
  for (const SharedScale::Channel& channel : scale.channels) {
    weights += weight_of(channel);
    on_low += pressure(channel, &Range::low);
    on_high += pressure(channel, &Range::high);
  }
  const double below = -covered.low * std::pow(on_low, 1 / kNorm);
  const double above = covered.high * std::pow(on_high, 1 / kNorm);
  const double width = below + above;
  for (const SharedScale::Channel& channel : scale.channels) {
    const double growth = below * pressure(channel, &Range::low) / std::max(on_low, 1.0) +
                          above * pressure(channel, &Range::high) / std::max(on_high, 1.0);
    forces[channel.gain].up += width * width * weight_of(channel);
    forces[channel.gain].down += width * growth * weights;
  }
}

}  // namespace

double SharedScale::noise(std::span<const float> gains) const {
  double weights = 0;
  for (const Channel& channel : channels)
    weights += channel.weight / gains[channel.gain] / gains[channel.gain];
  return weights * std::pow(covered_range(*this, gains).width(), 2);
}

std::vector<float> search_gains(std::span<const SharedScale> scales, std::span<const GainLimit> limits) {
  // A gain under one scale settles in a step or two once it is near. The rest is for those that share
  // several.
  constexpr int kRounds = 40;
  constexpr double kLongestStep = 4;
  std::vector<float> gains = choose_signs(scales, limits);
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Forces> forces(gains.size());
    for (const SharedScale& scale : scales) add_forces(scale, gains, forces);
    for (size_t k = 0; k < gains.size(); ++k) {
      if (limits[k].most <= 1 || !(forces[k].up > 0)) continue;
      // The forces go with the gain's powers -2 and kNorm, so this step makes them equal.
      const double step = std::min(std::pow(forces[k].up / forces[k].down, 1 / (kNorm + 2)), kLongestStep);
      gains[k] = std::copysign(
          std::clamp(static_cast<float>(std::abs(gains[k]) * step), 1.0F, limits[k].most), gains[k]);
    }
  }
  return gains;
}

}  // namespace qport::quantizer
