#include "quantizer/reshaping/spreads.h"

namespace qport::quantizer {
namespace {

Spread spread_of(const ChannelStatistics& channel) {
  Spread spread = {channel.range.low, static_cast<float>(channel.mean()), channel.range.high};
  if (channel.values == 0 || channel.nonzero() < channel.values) return spread;
  const auto is_used = [](uint64_t count) { return count > 0; };
  const auto first = std::ranges::find_if(channel.bins, is_used);
  const auto last = std::find_if(channel.bins.rbegin(), channel.bins.rend(), is_used).base() - 1;
  spread.low = channel.bin_range(first - channel.bins.begin()).low;
  spread.high = channel.bin_range(last - channel.bins.begin()).high;
  return spread;
}

}  // namespace

std::vector<Spread> spreads_of(const Calibration& calibration, TensorId tensor) {
  std::vector<Spread> spreads;
  for (const ChannelId channel : calibration.channels.of(tensor))
    spreads.push_back(spread_of(calibration.statistics[channel]));
  return spreads;
}

TensorId by_channel(Builder& build, BinaryKind kind, TensorId x, int64_t axis,
                    std::span<const float> values) {
  Shape shape(build.type(x).rank(), 1);
  shape[axis] = std::ssize(values);
  return build.binary(kind, x, build.constant(Array::floats(shape, {values.begin(), values.end()})));
}

std::vector<float> inverses(std::span<const float> gains) {
  std::vector<float> all;
  for (const float gain : gains) all.push_back(1 / gain);
  return all;
}

void record_map(Origin& origin, int64_t axis, const passes::ChannelMap& map) {
  const bool follows_another_axis = origin.axis != axis && !origin.is_unchanged();
  if (follows_another_axis) origin = {};
  if (origin.name.empty()) return;
  origin.axis = axis;
  origin.gains.resize(map.gains.size(), 1);
  origin.offsets.resize(map.gains.size(), 0);
  for (size_t c = 0; c < map.gains.size(); ++c) {
    origin.offsets[c] += map.offsets[c] / origin.gains[c];
    origin.gains[c] *= map.gains[c];
  }
}

}  // namespace qport::quantizer
