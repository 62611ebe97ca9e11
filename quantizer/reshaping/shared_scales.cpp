#include "quantizer/reshaping/shared_scales.h"

#include <map>

#include "quantizer/calibration/headroom.h"
#include "quantizer/scales/balance.h"
#include "quantizer/scales/encodings.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// The range that each channel would get if it had a scale of its own.
std::vector<Range> own_ranges(const Calibration& calibration, const Plan& plan, TensorId tensor, int steps) {
  const Range whole = calibration.tensor_range(tensor);
  const Range least = least_channel_range(calibration, tensor, steps);
  std::vector<Range> ranges;
  std::vector<float> finest;
  for (const ChannelId channel : calibration.channels.of(tensor)) {
    const float margin = calibration.margin(calibration.statistics[channel].nonzero());
    const Range range = calibration.useful_range(channel).times(margin).joined(least);
    ranges.push_back(range.cut_to(calibration.useful_by_channel[channel]).cut_to(whole));
    finest.push_back(ranges.back().width() / static_cast<float>(steps));
  }
  const std::vector<float> balanced = balance_steps(calibration, plan, tensor, finest);
  for (size_t c = 0; c < ranges.size(); ++c) {
    const Range proportions = ranges[c].width() > 0 ? ranges[c] : whole;
    ranges[c] = proportions.times(balanced[c] * static_cast<float>(steps) / proportions.width());
  }
  return ranges;
}

}  // namespace

std::vector<SharedScale::Channel> scale_channels(const Calibration& calibration, const Plan& plan,
                                                 TensorId tensor) {
  const int steps = 1 << info(plan.tensors[tensor].dtype).bits;
  const std::vector<Range> ranges = own_ranges(calibration, plan, tensor, steps);
  const double per_channel =
      static_cast<double>(calibration.graph.type(tensor).elements()) / static_cast<double>(ranges.size());
  std::vector<SharedScale::Channel> channels;
  for (const ChannelId channel : calibration.channels.of(tensor)) {
    channels.push_back({channel, ranges[channels.size()],
                        calibration.importance[channel] * per_channel / steps / steps / 12});
  }
  return channels;
}

std::vector<SharedScale> shared_scales(const Calibration& calibration, const Plan& plan,
                                       const TargetRules& rules) {
  const Graph& graph = calibration.graph;
  const Channels& channels = calibration.channels;
  DisjointSets sharing(graph.tensors.size());
  std::vector<bool> is_copy(channels.total());  // of codes that were rounded before
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    for (size_t operand = 0; operand < node.inputs.size() && plan.nodes[index].integer; ++operand) {
      const TensorId input = node.inputs[operand];
      if (channels.count(input) == 0 || !shares_scale(calibration, rules, node, input)) continue;
      sharing.unite(input, node.output);
      for (const ChannelLink& link : channels.links(index, operand))
        is_copy[link.to] = passes_values_on(node.op);
    }
  }

  std::vector<std::vector<SharedScale::Channel>> of_tensors(graph.tensors.size());
  parallel_for(of_tensors.size(), [&](size_t index, size_t /*worker*/) {
    const auto id = static_cast<TensorId>(index);
    if (!plan.tensors[id].has_codes || calibration.tensor_range(id).width() == 0) return;
    of_tensors[id] = scale_channels(calibration, plan, id);
    for (SharedScale::Channel& channel : of_tensors[id]) {
      if (is_copy[channel.gain]) channel.weight = 0;
    }
  });
  std::map<size_t, SharedScale> by_root;
  for (TensorId id = 0; id < of_tensors.size(); ++id) {
    if (!of_tensors[id].empty())
      std::ranges::copy(of_tensors[id], std::back_inserter(by_root[sharing.find(id)].channels));
  }
  const auto scales = std::views::values(by_root);
  return {scales.begin(), scales.end()};
}

}  // namespace qport::quantizer
