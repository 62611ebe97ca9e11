#include "quantizer/reshaping/border_maps.h"

#include <cmath>

#include "quantizer/calibration/headroom.h"
#include "quantizer/scales/balance.h"

namespace qport::quantizer {
namespace {

using passes::ChannelMap;

// A judgement: each added operation has to divide the tensor's predicted noise by this.
constexpr double kWorthAnOperation = 1.4;

// A channel's values as the range should cover them, with room for what calibration did not see.
std::vector<Spread> spreads_with_room(const Calibration& calibration, TensorId tensor, int steps) {
  const Range least = least_channel_range(calibration, tensor, steps);
  const Range useful = calibration.useful[tensor].cut_to(calibration.reachable[tensor]);
  std::vector<Spread> spreads = spreads_of(calibration, tensor);
  for (int64_t c = 0; c < std::ssize(spreads); ++c) {
    auto& [low, mean, high] = spreads[c];
    const float margin =
        calibration.margin(calibration.statistics[calibration.channels.id(tensor, c)].nonzero());
    low = std::clamp(mean + std::min((low - mean) * margin, least.low), useful.low, useful.high);
    high = std::clamp(mean + std::max((high - mean) * margin, least.high), useful.low, useful.high);
  }
  return spreads;
}

}  // namespace

BorderMaps::BorderMaps(const Calibration& calibration, const Plan& plan, TensorId tensor)
    : calibration_(calibration),
      plan_(plan),
      tensor_(tensor),
      steps_(static_cast<float>(1 << info(plan.tensors[tensor].dtype).bits)),
      spreads_(spreads_with_room(calibration, tensor, static_cast<int>(steps_))) {
  for (const Spread& spread : spreads_) whole_ = whole_.joined({spread.low, spread.high});
}

std::optional<ChannelMap> BorderMaps::choose(bool may_shift) const {
  if (whole_.width() == 0) return std::nullopt;
  std::optional<ChannelMap> best;
  double least = noise_of(std::vector(spreads_.size(), whole_.width() / steps_));
  for (const bool shifts : {false, true}) {
    if (shifts && !may_shift) continue;
    const std::vector<float> steps = balance_steps(calibration_, plan_, tensor_, finest_steps(shifts));
    const double noise = noise_of(steps) * kWorthAnOperation * (shifts ? kWorthAnOperation : 1);
    if (!(noise < least) || std::ranges::min(steps) <= 0) continue;
    least = noise;
    best.emplace(std::ssize(steps));
    const float coarsest = std::ranges::max(steps);
    for (size_t c = 0; c < steps.size(); ++c) {
      best->gains[c] = coarsest / steps[c];
      if (shifts) best->offsets[c] = std::midpoint(spreads_[c].low, spreads_[c].high);
    }
  }
  return best;
}

std::optional<ChannelMap> BorderMaps::choose_for_fine_copy() const {
  constexpr float kNarrowestShare = 1e-3F;  // keeps the gain of a dead channel finite
  constexpr int kHalfOctaves = 12;
  if (whole_.width() == 0) return std::nullopt;
  std::optional<ChannelMap> best;
  double least = noise_of(finest_steps(true)) / kWorthAnOperation / kWorthAnOperation;
  for (int trial = 1; trial <= kHalfOctaves; ++trial) {
    ChannelMap map(std::ssize(spreads_));
    for (size_t c = 0; c < spreads_.size(); ++c) {
      map.offsets[c] = spreads_[c].mean;
      map.gains[c] = std::exp2(static_cast<float>(trial) / 2) /
                     std::max(spreads_[c].reach_from(map.offsets[c]), whole_.width() * kNarrowestShare);
    }
    const double noise = noise_with_fine_copy(map);
    if (!(noise < least)) continue;
    least = noise;
    best = std::move(map);
  }
  return best;
}

double BorderMaps::noise_with_fine_copy(const ChannelMap& map) const {
  std::vector<float> typical_steps;
  for (int64_t c = 0; c < std::ssize(spreads_); ++c) {
    const float fine = 1 / map.gains[c];
    const float coarse = spreads_[c].reach_from(map.offsets[c]);
    const double mean_square = calibration_.statistics[calibration_.channels.id(tensor_, c)].mean_of(
        [&](float value) { return std::pow(std::abs(value - map.offsets[c]) < fine ? fine : coarse, 2); });
    typical_steps.push_back(2 * static_cast<float>(std::sqrt(mean_square)) / steps_);
  }
  return noise_of(typical_steps);
}

// Without an offset, a channel has to fit on both sides of the tensor's zero point.
std::vector<float> BorderMaps::finest_steps(bool shifted) const {
  std::vector<float> steps;
  for (const Spread& spread : spreads_) {
    const float share = std::max(spread.low < 0 ? spread.low / whole_.low : 0,
                                 spread.high > 0 ? spread.high / whole_.high : 0);
    steps.push_back((shifted ? spread.width() : share * whole_.width()) / steps_);
  }
  return steps;
}

double BorderMaps::noise_of(const std::vector<float>& steps) const {
  double noise = 0;
  for (int64_t c = 0; c < std::ssize(steps); ++c)
    noise += calibration_.importance[calibration_.channels.id(tensor_, c)] * steps[c] * steps[c];
  return noise;
}

}  // namespace qport::quantizer
