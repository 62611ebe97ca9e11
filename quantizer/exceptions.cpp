#include "quantizer/exceptions.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "quantizer/calibration/channels.h"
#include "quantizer/calibration/gates.h"

namespace qport::quantizer {
namespace {

bool holds_infinity(const Graph& graph, TensorId id) {
  const Array* constant = graph.constant(id);
  return constant != nullptr && constant->dtype() == DataType::F32 &&
         !std::ranges::all_of(constant->values<float>(), [](float value) { return std::isfinite(value); });
}

// Follows the axis that the pool takes for channels back to a layer.
bool pools_across_channels(const Graph& graph, const Uses& uses, const Node& pool) {
  int64_t axis = 1;
  for (auto index = uses.producer(pool.inputs[0]); index;
       index = uses.producer(graph.nodes[*index].inputs[0])) {
    const Node& node = graph.nodes[*index];
    if (is_layer(node.op)) return axis != layer_channel_axis(node.op, 4);
    if (graph.type(node.inputs[0]).rank() != 4) return false;
    const Axes axes = facts_of(node.op).axes;
    if (const auto* transpose = node.as<Transpose>()) {
      axis = transpose->order[axis];
    } else if (axes != Axes::Ignored && axes != Axes::Named) {
      return false;
    }
  }
  return false;
}

bool starts_a_detour(const Graph& graph, const Uses& uses, const Node& node) {
  const auto is_curved = [&](size_t index) {
    const auto* unary = graph.nodes[index].as<Unary>();
    const std::optional<GatedActivation> gated = gated_activation(graph, uses, index);
    return (unary != nullptr && !unary->function.is_clamp()) || (gated && gated->x == node.output);
  };
  return channel_factors(graph, node) != nullptr &&
         std::ranges::any_of(uses.consumers(node.output), is_curved);
}

}  // namespace

bool needs_float(const Graph& graph, const Uses& uses, const Node& node) {
  if (is_layer(node.op)) return false;
  return std::ranges::any_of(node.inputs, [&](TensorId id) { return holds_infinity(graph, id); }) ||
         starts_a_detour(graph, uses, node) || (is_pool(node.op) && pools_across_channels(graph, uses, node));
}

std::vector<bool> find_small_filters(const Graph& graph) {
  // Beside the depthwise filters, the smallest others that make up this share of the weights. A judgement.
  constexpr double kShare = 0.04;
  std::vector<bool> is_small(graph.nodes.size());
  std::multimap<int64_t, size_t> by_size;
  double room = 0;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!is_layer(graph.nodes[index].op)) continue;
    const FilterShape shape(graph, graph.nodes[index]);
    room += kShare * static_cast<double>(shape.outputs * shape.fan_in());
    is_small[index] = shape.groups > 1 && shape.group_inputs == 1;
    if (!is_small[index]) by_size.emplace(shape.outputs * shape.fan_in(), index);
  }
  for (const auto& [size, index] : by_size) {
    room -= static_cast<double>(size);
    is_small[index] = room >= 0;
  }
  return is_small;
}

}  // namespace qport::quantizer
