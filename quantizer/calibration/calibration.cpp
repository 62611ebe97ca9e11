#include "quantizer/calibration/calibration.h"

#include <cmath>

#include "quantizer/calibration/gates.h"

namespace qport::quantizer {
namespace {

constexpr size_t kPilotSamples = 8;

// x + constant, clamped: how targets without hard-sigmoid write one.
std::optional<Range> shifted_clamp_domain(const Graph& graph, const Node& node, TensorId x) {
  const auto* add = node.as<Binary>();
  if (add == nullptr || add->kind != BinaryKind::Add || node.inputs[0] != x) return std::nullopt;
  const Array* shift = graph.constant(node.inputs[1]);
  if (shift == nullptr || shift->elements() != 1) return std::nullopt;
  return Range::around(add->activation.low - shift->values<float>()[0],
                       add->activation.high - shift->values<float>()[0]);
}

Range useful_to(const Graph& graph, const Node& reader, TensorId x) {
  if (const auto* unary = reader.as<Unary>()) return unary->function.facts().domain;
  return shifted_clamp_domain(graph, reader, x).value_or(Range::unbounded());
}

Range useful_range_of(const Graph& graph, const Uses& uses, TensorId x) {
  if (uses.is_output(x) || graph.type(x).dtype != DataType::F32) return Range::unbounded();
  Range useful;
  for (const size_t reader : uses.consumers(x))
    useful = useful.joined(useful_to(graph, graph.nodes[reader], x));
  return useful;
}

void set_useful_range(Calibration& calibration, TensorId id, Range useful) {
  calibration.useful[id] = useful;
  for (const ChannelId channel : calibration.channels.of(id)) calibration.useful_by_channel[channel] = useful;
}

void narrow_to_gate(Calibration& calibration, const GatedActivation& gated) {
  const Uses& uses = calibration.uses;
  for (const size_t index : gated.nodes) {
    const Node& node = calibration.graph.nodes[index];
    const auto* unary = node.as<Unary>();
    if (unary != nullptr && unary->function.kind == FunctionKind::Sigmoid && node.inputs[0] != gated.x)
      set_useful_range(calibration, node.inputs[0], kSoftGateDomain);
  }
  if (uses.is_output(gated.x) || !std::ranges::includes(gated.nodes, uses.consumers(gated.x))) return;
  if (gated.slopes.size() > 1 && calibration.channels.axis(gated.x) != 1) return;
  Range& whole = calibration.useful[gated.x] = {};
  for (int64_t c = 0; c < calibration.channels.count(gated.x); ++c) {
    calibration.useful_by_channel[calibration.channels.id(gated.x, c)] = gated.open_range(c);
    whole = whole.joined(gated.open_range(c));
  }
}

void find_useful_ranges(Calibration& calibration) {
  const Graph& graph = calibration.graph;
  calibration.useful.resize(graph.tensors.size());
  calibration.useful_by_channel.resize(calibration.channels.total());
  for (TensorId id = 0; id < graph.tensors.size(); ++id)
    set_useful_range(calibration, id, useful_range_of(graph, calibration.uses, id));
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (const std::optional<GatedActivation> gated = gated_activation(graph, calibration.uses, index))
      narrow_to_gate(calibration, *gated);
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
  constexpr float kLargestMargin = 4;
  const float for_few_values = 8 / std::sqrt(static_cast<float>(observed_values) + 1);
  const float for_few_samples = 1.5F / std::sqrt(static_cast<float>(sample_count));
  return std::min(1 + for_few_values + for_few_samples, kLargestMargin);
}

double Calibration::importance_before_activation(const Node& layer, int64_t output) const {
  const ChannelId channel = channels.id(layer.output, output);
  return importance[channel] * mean_squared_slope(*activation_of(layer.op), statistics[channel]);
}

}  // namespace qport::quantizer
