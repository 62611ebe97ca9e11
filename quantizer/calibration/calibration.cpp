#include "quantizer/calibration/calibration.h"

#include <cmath>

namespace qport::quantizer {
namespace {

// x + constant, clamped: how targets without hard-sigmoid write one.
std::optional<Range> shifted_clamp_domain(const Graph& graph, const Node& node, TensorId x) {
  const auto* add = node.as<Binary>();
  if (add == nullptr || add->kind != BinaryKind::Add || node.inputs[0] != x) return std::nullopt;
  const Array* shift = graph.constant(node.inputs[1]);
  if (shift == nullptr || shift->elements() != 1) return std::nullopt;
  return Range::around(add->activation.low - shift->values<float>()[0],
                       add->activation.high - shift->values<float>()[0]);
}

// For x * gate(x), a SiLU or hard-swish in pieces: the value below which the gate is shut.
std::optional<float> gate_floor(const Graph& graph, const Uses& uses, const Node& node, TensorId x) {
  const auto* product = node.as<Binary>();
  if (product == nullptr || product->kind != BinaryKind::Mul) return std::nullopt;
  const std::optional<size_t> producer = uses.producer(node.inputs[node.inputs[0] == x ? 1 : 0]);
  if (!producer || graph.nodes[*producer].inputs[0] != x) return std::nullopt;
  const Node& gate = graph.nodes[*producer];
  if (const auto* unary = gate.as<Unary>()) {
    const Function& function = unary->function;
    if (function.kind == FunctionKind::Sigmoid) return Function{FunctionKind::Silu}.facts().domain.low;
    if (function.kind == FunctionKind::HardSigmoid && function.slope > 0) return function.facts().domain.low;
  }
  const std::optional<Range> domain = shifted_clamp_domain(graph, gate, x);
  if (domain && gate.as<Binary>()->activation.low == 0) return domain->low;
  return std::nullopt;
}

Range useful_to(const Graph& graph, const Node& reader, TensorId x) {
  if (const auto* unary = reader.as<Unary>()) return unary->function.facts().domain;
  return shifted_clamp_domain(graph, reader, x).value_or(Range::unbounded());
}

Range useful_range_of(const Graph& graph, const Uses& uses, TensorId x) {
  if (uses.is_output(x) || graph.type(x).dtype != DataType::F32) return Range::unbounded();
  const std::vector<size_t>& readers = uses.consumers(x);
  if (readers.size() == 2 && uses.sole_consumer(graph.nodes[readers[0]].output) == readers[1]) {
    if (const std::optional<float> floor = gate_floor(graph, uses, graph.nodes[readers[1]], x))
      return {*floor, kInfinity};
  }
  Range useful;
  for (const size_t reader : readers) useful = useful.joined(useful_to(graph, graph.nodes[reader], x));
  return useful;
}

std::vector<Range> find_useful_ranges(const Graph& graph, const Uses& uses) {
  std::vector<Range> ranges(graph.tensors.size());
  for (TensorId id = 0; id < ranges.size(); ++id) ranges[id] = useful_range_of(graph, uses, id);
  return ranges;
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
      useful(find_useful_ranges(graph, uses)),
      reachable(find_reachable_ranges(graph)) {
  importance = estimate_importance(*this);
}

Range Calibration::tensor_range(TensorId tensor) const {
  Range range;
  for (const ChannelId channel : channels.of(tensor)) range = range.joined(useful_range(tensor, channel));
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
