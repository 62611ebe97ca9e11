#include "quantizer/calibration/calibration.h"

#include <cmath>

#include "quantizer/calibration/gates.h"

namespace qport::quantizer {
namespace {

constexpr size_t kPilotSamples = 8;

float margin_with(float for_few_samples, uint64_t observed_values) {
  constexpr float kLargestMargin = 4;
  const float for_few_values = 8 / std::sqrt(static_cast<float>(observed_values) + 1);
  return std::min(1 + for_few_values + for_few_samples, kLargestMargin);
}

// The lowest and the highest of what a sum adds to a channel of x.
std::optional<std::pair<float, float>> addend_of(const Calibration& calibration, const Node& sum, TensorId x,
                                                 int64_t channel) {
  const TensorId other = sum.inputs[sum.inputs[0] == x ? 1 : 0];
  if (const Array* constant = calibration.graph.constant(other)) {
    if (constant->elements() != 1) return std::nullopt;
    return std::pair(constant->values<float>()[0], constant->values<float>()[0]);
  }
  if (calibration.graph.shape(other) != calibration.graph.shape(x) ||
      calibration.channels.axis(other) != calibration.channels.axis(x))
    return std::nullopt;
  const ChannelStatistics& seen = calibration.statistics[calibration.channels.id(other, channel)];
  const Range range = seen.range.times(calibration.margin(seen.nonzero()));
  return std::pair(range.low, range.high);
}

Range useful_to(const Calibration& calibration, const Node& reader, TensorId x, int64_t channel) {
  if (const auto* unary = reader.as<Unary>()) return unary->function.facts().domain;
  const auto* sum = reader.as<Binary>();
  if (sum == nullptr || sum->kind != BinaryKind::Add || !sum->activation.is_clamp())
    return Range::unbounded();
  const auto addend = addend_of(calibration, reader, x, channel);
  return addend ? Range::around(sum->activation.low - addend->second, sum->activation.high - addend->first)
                : Range::unbounded();
}

Range useful_range_of(const Calibration& calibration, TensorId x, int64_t channel) {
  if (calibration.uses.is_output(x)) return Range::unbounded();
  Range useful;
  for (const size_t reader : calibration.uses.consumers(x))
    useful = useful.joined(useful_to(calibration, calibration.graph.nodes[reader], x, channel));
  return useful;
}

template <class OfChannel>
void set_useful_ranges(Calibration& calibration, TensorId id, const OfChannel& of_channel) {
  Range& whole = calibration.useful[id] = calibration.channels.count(id) == 0 ? Range::unbounded() : Range{};
  for (int64_t c = 0; c < calibration.channels.count(id); ++c) {
    Range& useful = calibration.useful_by_channel[calibration.channels.id(id, c)];
    useful = of_channel(c);
    whole = whole.joined(useful);
  }
}

void narrow_to_gate(Calibration& calibration, const GatedActivation& gated) {
  const Uses& uses = calibration.uses;
  for (const size_t index : gated.nodes) {
    const Node& node = calibration.graph.nodes[index];
    const auto* unary = node.as<Unary>();
    if (unary != nullptr && unary->function.kind == FunctionKind::Sigmoid && node.inputs[0] != gated.x)
      set_useful_ranges(calibration, node.inputs[0], [](int64_t) { return kSoftGateDomain; });
  }
  if (uses.is_output(gated.x) || !std::ranges::includes(gated.nodes, uses.consumers(gated.x))) return;
  if (gated.slopes.size() > 1 && calibration.channels.axis(gated.x) != 1) return;
  set_useful_ranges(calibration, gated.x, [&](int64_t c) { return gated.open_range(c); });
}

// A detour takes the gains out before its activation.
void narrow_to_product(Calibration& calibration, const Node& product, const Array& factors) {
  const Channels& channels = calibration.channels;
  const TensorId x = product.inputs[0];
  const std::optional<int64_t> axis = channels.axis(x);
  if (!axis || axis != channels.axis(product.output) || !calibration.uses.sole_consumer(x) ||
      factors.type().rank() != calibration.graph.type(x).rank() ||
      factors.shape()[*axis] != factors.elements() || factors.elements() != channels.count(x))
    return;
  set_useful_ranges(calibration, x, [&](int64_t c) {
    const Range useful = calibration.useful_by_channel[channels.id(product.output, c)];
    const float factor = factors.values<float>()[c];
    return factor == 0 ? Range{} : Range::around(useful.low / factor, useful.high / factor);
  });
}

void find_useful_ranges(Calibration& calibration) {
  const Graph& graph = calibration.graph;
  calibration.useful.resize(graph.tensors.size());
  calibration.useful_by_channel.resize(calibration.channels.total());
  for (TensorId id = 0; id < graph.tensors.size(); ++id)
    set_useful_ranges(calibration, id, [&](int64_t c) { return useful_range_of(calibration, id, c); });
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (const std::optional<GatedActivation> gated = gated_activation(graph, calibration.uses, index))
      narrow_to_gate(calibration, *gated);
  }
  for (const Node& node : graph.nodes) {
    if (const Array* factors = channel_factors(graph, node)) narrow_to_product(calibration, node, *factors);
  }
}

std::vector<Range> find_reachable_ranges(const Graph& graph) {
  std::vector<Range> ranges(graph.tensors.size(), Range::unbounded());
  for (const Node& node : graph.nodes) {
    if (const Function* function = final_function(node.op)) {
      ranges[node.output] = function->facts().image;
    } else if (passes_values_on(node.op) || is_pool(node.op)) {
      Range joined;
      for (const TensorId input : node.inputs) joined = joined.joined(ranges[input]);
      if (const auto* pad = node.as<Pad>()) joined = joined.joined({pad->value, pad->value});
      ranges[node.output] = joined;
    }
  }
  return ranges;
}

}  // namespace

Calibration::Calibration(Graph float_graph, UsedSamples& samples, size_t bins)
    : graph(std::move(float_graph)),
      uses(graph),
      channels(graph),
      statistics(collect_statistics(graph, channels, samples, bins)),
      sample_count(samples.indices.size()),
      reachable(find_reachable_ranges(graph)) {
  find_useful_ranges(*this);
  importance = estimate_importance(*this);
}

Pilot::Pilot(Graph graph, UsedSamples& all, size_t bins)
    : samples{all.source, all.spread(kPilotSamples), all.isa}, calibration(std::move(graph), samples, bins) {
  const std::vector<size_t> chosen = all.spread(kPilotSamples);
  std::erase_if(all.indices, [&](size_t index) {
    return std::ranges::count(chosen, index) > std::ranges::count(samples.indices, index);
  });
}

Range Calibration::tensor_range(TensorId tensor) const {
  Range range;
  for (const ChannelId channel : channels.of(tensor)) range = range.joined(useful_range(channel));
  return range;
}

// With a hundred images, about 2 for a pooled feature and 1.15 for a large map. The values of one image are
// alike, so many of them do not make up for few images. Tuned on the models of docs/accuracy.md.
float Calibration::margin(uint64_t observed_values) const {
  return margin_with(1.5F / std::sqrt(static_cast<float>(sample_count)), observed_values);
}

// Few channels come near its ends. Calibrated on 48 images and scored on other calibration images, six of
// seven networks kept 0.2 to 1.2 dB more than with a channel's margin, and none lost.
float Calibration::shared_margin(uint64_t observed_values) const {
  return margin_with(3 / static_cast<float>(sample_count), observed_values);
}

double Calibration::importance_before_activation(const Node& layer, int64_t output) const {
  const ChannelId channel = channels.id(layer.output, output);
  return importance[channel] * mean_squared_slope(*activation_of(layer.op), statistics[channel]);
}

}  // namespace qport::quantizer
