#include <cmath>

#include "quantizer/reshaping/reshaping.h"

namespace qport::quantizer {
namespace {

// A judgement: a constant that is less far out costs under a bit, which is not worth calibrating again.
constexpr float kFarOut = 2;

bool takes_maxima(const Node& node) {
  return (node.as<Pool>() != nullptr && node.as<Pool>()->kind == PoolKind::Max) ||
         (node.as<AdaptivePool>() != nullptr && node.as<AdaptivePool>()->kind == PoolKind::Max) ||
         (node.as<Reduce>() != nullptr && node.as<Reduce>()->kind == ReduceKind::Max);
}

Range with_room(const Calibration& calibration, TensorId tensor) {
  return calibration.tensor_range(tensor).times(
      calibration.margin(calibration.graph.type(tensor).elements() * calibration.sample_count));
}

// Beyond this range, one value of the node's result is as good as another.
Range range_that_matters(const Calibration& calibration, const Node& node) {
  Range range = calibration.useful[node.output];
  if (const Function* activation = activation_of(node.op)) range = range.cut_to(activation->facts().domain);
  if (calibration.uses.is_output(node.output)) return range;
  Range maxima;
  for (const size_t index : calibration.uses.consumers(node.output)) {
    const Node& reader = calibration.graph.nodes[index];
    if (!takes_maxima(reader) || calibration.tensor_range(reader.output).width() == 0) return range;
    maxima = maxima.joined(with_room(calibration, reader.output));
  }
  return range.cut_to({maxima.low, kInfinity});
}

bool pull_in(float& value, Range bounds) {
  if (!(value < bounds.low * kFarOut || value > bounds.high * kFarOut)) return false;
  value = std::clamp(value, bounds.low, bounds.high);
  return true;
}

Range negated(Range range) { return {-range.high, -range.low}; }

// For the sum or difference of an activation and a constant.
bool bound_addend(const Calibration& calibration, Graph& graph, Node& node) {
  const BinaryKind kind = node.as<Binary>()->kind;
  const size_t operand = graph.constant(node.inputs[0]) != nullptr ? 0 : 1;
  const Array* constant = graph.constant(node.inputs[operand]);
  if ((kind != BinaryKind::Add && kind != BinaryKind::Sub) || constant == nullptr) return false;
  Range other = with_room(calibration, node.inputs[1 - operand]);
  if (other.width() == 0) return false;
  if (kind == BinaryKind::Sub && operand == 0) other = negated(other);
  const Range result = range_that_matters(calibration, node);
  Range bounds = {result.low - other.high, result.high - other.low};
  if (kind == BinaryKind::Sub && operand == 1) bounds = negated(bounds);

  Array bounded = *constant;
  bool changed = false;
  for (float& value : bounded.mutable_values<float>()) changed |= pull_in(value, bounds);
  if (changed) node.inputs[operand] = graph.add_constant(bounded, graph.tensors[node.inputs[operand]].name);
  return changed;
}

}  // namespace

std::optional<Graph> bound_constants(const Calibration& calibration, const Settings& settings) {
  Graph graph = calibration.graph;
  const Plan plan(graph, settings);
  bool any = false;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    if (!plan.nodes[index].integer) continue;
    bool changed = node.as<Binary>() != nullptr && bound_addend(calibration, graph, node);
    if (auto* pad = std::get_if<Pad>(&node.op); pad != nullptr && pad->mode == PadMode::Constant)
      changed = pull_in(pad->value,
                        range_that_matters(calibration, node).joined(with_room(calibration, node.inputs[0])));
    if (changed) graph.tensors[node.output].origin = {};  // it no longer has the source tensor's values
    any |= changed;
  }
  if (!any) return std::nullopt;
  remove_dead_code(graph);
  return graph;
}

}  // namespace qport::quantizer
