#include "quantizer/calibration/channel_axes.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace qport::quantizer {
namespace {

// A longer axis is taken for a flattened map. A judgement: its histograms would pass 64 MB.
constexpr int64_t kMostChannels = 1 << 15;

std::optional<int64_t> axis_after_reshape(const Shape& from, const Shape& to, int64_t axis) {
  const AxisSplit before = split_at(from, axis);
  for (int64_t other = 0; other < std::ssize(to) && before.size > 1; ++other) {
    const AxisSplit after = split_at(to, other);
    if (after.outer == before.outer && after.size == before.size) return other;
  }
  return std::nullopt;
}

// What an axis of `from` is called in `to`. One of them is an operand of the node, and the other its result.
std::optional<int64_t> same_axis(const Graph& graph, const Node& node, TensorId from, TensorId to,
                                 int64_t axis) {
  if (const auto* transpose = node.as<Transpose>()) {
    const std::vector<int64_t>& order = transpose->order;
    return from == node.output ? order[axis] : std::ranges::find(order, axis) - order.begin();
  }
  if (node.as<Reshape>() != nullptr) return axis_after_reshape(graph.shape(from), graph.shape(to), axis);
  if (graph.type(from).rank() != graph.type(to).rank()) return std::nullopt;
  const OperatorFacts facts = facts_of(node.op);
  const bool keeps_axes = facts.flow == Flow::Elementwise || node.as<Normalize>() != nullptr ||
                          node.as<Softmax>() != nullptr ||
                          (facts.flow == Flow::Moved && facts.axes == Axes::Named);
  const bool is_broadcast = graph.shape(from)[axis] == 1 || graph.shape(to)[axis] == 1;
  return keeps_axes && !is_broadcast ? std::optional(axis) : std::nullopt;
}

}  // namespace

std::vector<std::optional<int64_t>> find_channel_axes(const Graph& graph) {
  std::vector<std::set<int64_t>> wanted(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    if (!is_layer(node.op) && !is_pool(node.op)) continue;
    const int64_t axis = layer_channel_axis(node.op, graph.type(node.output).rank());
    wanted[node.output].insert(axis);
    for (const TensorId input : node.inputs) wanted[input].insert(axis);
  }
  const auto carry = [&](const Node& node, TensorId from, TensorId to) {
    if (wanted[from].size() != 1 || !wanted[to].empty() || graph.constant(from) != nullptr) return;
    if (const std::optional<int64_t> axis = same_axis(graph, node, from, to, *wanted[from].begin()))
      wanted[to].insert(*axis);
  };
  for (const Node& node : graph.nodes) {
    for (const TensorId input : node.inputs) carry(node, input, node.output);
  }
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const TensorId input : node.inputs) carry(node, node.output, input);
  }

  std::vector<std::optional<int64_t>> axes(graph.tensors.size());
  for (TensorId id = 0; id < axes.size(); ++id) {
    const TensorType& type = graph.type(id);
    if (wanted[id].empty() && type.rank() == 4) wanted[id].insert(1);
    if (wanted[id].size() != 1 || graph.constant(id) != nullptr || type.elements() == 0) continue;
    if (type.shape[*wanted[id].begin()] <= kMostChannels) axes[id] = *wanted[id].begin();
  }
  return axes;
}

}  // namespace qport::quantizer
