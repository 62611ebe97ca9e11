#include "quantizer/calibration/headroom.h"

#include <cmath>

namespace qport::quantizer {
namespace {

// The squared error of one channel over all samples, if its range had been set without the most extreme one.
double held_out_error(const ChannelStatistics& channel, Range useful, float margin, Range least, int steps) {
  // One sample's clipped values lie side by side and have one sign, so their errors add up. A judgement;
  // without any headroom, ResNet-50 lost 9 dB.
  constexpr double kHeldOutPenalty = 4;
  const Range full = channel.range.times(margin).cut_to(useful).joined(least);
  double error =
      static_cast<double>(channel.nonzero()) * std::pow(full.width() / static_cast<float>(steps), 2) / 12;

  const Range held_out = channel.runner_up.times(margin).joined(least);
  if (held_out.joined(channel.range).width() == held_out.width()) return error;
  const double clipped = channel.mean_of([&](float value) {
    value = std::clamp(value, useful.low, useful.high);
    return std::pow(value - std::clamp(value, held_out.low, held_out.high), 2);
  });
  return error + kHeldOutPenalty * clipped * static_cast<double>(channel.values);
}

}  // namespace

Range least_channel_range(const Calibration& calibration, TensorId tensor, int steps) {
  const auto error_with = [&](Range least) {
    double error = 0;
    for (const ChannelId channel : calibration.channels.of(tensor)) {
      const ChannelStatistics& seen = calibration.statistics[channel];
      error +=
          calibration.importance[channel] * held_out_error(seen, calibration.useful_by_channel[channel],
                                                           calibration.margin(seen.nonzero()), least, steps);
    }
    return error;
  };
  const Range whole = calibration.tensor_range(tensor);
  Range best;
  double least_error = error_with(best);
  for (const float share : {1.0F / 64, 1.0F / 32, 1.0F / 16, 1.0F / 8, 1.0F / 4, 1.0F / 2, 1.0F}) {
    const double error = error_with(whole.times(share));
    if (error >= least_error) continue;
    least_error = error;
    best = whole.times(share);
  }
  return best;
}

}  // namespace qport::quantizer
