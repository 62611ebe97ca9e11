#include "quantizer/reshaping/detours.h"

#include <cmath>
#include <map>

#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/spreads.h"

namespace qport::quantizer {
namespace {

// Like ReLU, it shuts off what lies far below zero and passes what lies far above.
bool is_soft_relu(const Node& node) {
  const auto* unary = node.as<Unary>();
  if (unary == nullptr) return false;
  const Range domain = unary->function.facts().domain;
  return domain.low < 0 && std::isfinite(domain.low) && domain.high == kInfinity &&
         !unary->function.is_clamp();
}

}  // namespace

std::optional<Detour> find_detour(const Calibration& calibration, const Plan& plan, const Settings& settings,
                                  size_t node) {
  const Graph& graph = calibration.graph;
  if (settings.options.per_tensor || (plan.nodes[node].integer && !settings.rules.float_detours))
    return std::nullopt;
  Detour detour = {graph.nodes[node].inputs[0], {node}};
  if (const std::optional<GatedActivation> gated = gated_activation(graph, calibration.uses, node)) {
    if (gated->has_twin || can_have_gate_layer(graph, calibration.channels, *gated)) return std::nullopt;
    detour = {gated->x, gated->nodes};
  } else if (!is_soft_relu(graph.nodes[node])) {
    return std::nullopt;
  }
  const std::optional<int64_t> axis = calibration.channels.axis(detour.x);
  const bool has_channels = axis && axis == calibration.channels.axis(graph.nodes[node].output) &&
                            calibration.channels.count(detour.x) > 1;
  return has_channels && plan.tensors[detour.x].has_codes ? std::optional(detour) : std::nullopt;
}

TensorId add_detour(Builder& build, const Calibration& calibration, const Detour& detour,
                    std::span<const float> incoming, std::span<const float> outgoing) {
  const int64_t axis = calibration.channels.axis(detour.x).value();
  std::map<TensorId, TensorId> copies;
  TensorId result = by_channel(build, BinaryKind::Mul, detour.x, axis, inverses(incoming));
  copies[detour.x] = result;
  for (const size_t index : detour.nodes) {
    Node node = calibration.graph.nodes[index];
    for (TensorId& input : node.inputs) {
      if (copies.contains(input)) input = copies[input];
    }
    result = copies[node.output] = build.add(node.op, node.inputs);
  }
  return by_channel(build, BinaryKind::Mul, result, axis, outgoing);
}

}  // namespace qport::quantizer
