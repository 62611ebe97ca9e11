#include <algorithm>
#include <numeric>
#include <set>

#include "exporters/litert/rewrites.h"

namespace qport::litert {
namespace {

using ChannelOrder = std::vector<int64_t>;  // new channel i is old channel order[i]

// The order in which a Gather's operand has the channels of its result, if it has each once.
std::optional<ChannelOrder> order_undone_by(const Graph& graph, const Node& node) {
  const auto* gather = node.as<Gather>();
  const Array* indices = gather != nullptr && gather->axis == 1 ? graph.constant(node.inputs[1]) : nullptr;
  if (indices == nullptr || graph.type(node.output) != graph.type(node.inputs[0])) return std::nullopt;
  const std::vector<int64_t> places = indices->to_integers();
  ChannelOrder order(places.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t channel) { return places[channel]; });
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    if (places[order[i]] != i) return std::nullopt;
  }
  return order;
}

// The tensors that must change their order of channels together, and the constants that make up for it.
class Region {
 public:
  Region(const Graph& graph, const Uses& uses, size_t gather)
      : graph_(graph), uses_(uses), gather_(gather), channels_(graph.shape(graph.nodes[gather].output)[1]) {}

  // False if the order would show at a port, or reach an operator that depends on it.
  bool grow() {
    include(graph_.nodes[gather_].output);
    while (!waiting_.empty()) {
      const TensorId id = waiting_.back();
      waiting_.pop_back();
      const std::optional<size_t> producer = uses_.producer(id);
      if (!producer || uses_.is_output(id) ||
          (*producer != gather_ && !follow(*producer, /*as_reader=*/false)))
        return false;
      for (const size_t reader : uses_.consumers(id)) {
        if (!follow(reader, /*as_reader=*/true)) return false;
      }
    }
    return true;
  }

  struct ConstantAxis {
    size_t node;
    size_t operand;
    int64_t axis;
    auto operator<=>(const ConstantAxis&) const = default;
  };
  std::set<TensorId> tensors;
  std::set<ConstantAxis> constants;

 private:
  bool has_the_channels(TensorId id) const {
    return graph_.type(id).rank() > 1 && graph_.shape(id)[1] == channels_;
  }
  void include(TensorId id) {
    if (tensors.insert(id).second) waiting_.push_back(id);
  }

  bool follow_layer(size_t index, bool as_reader) {
    const Node& node = graph_.nodes[index];
    const bool on_axis_one = layer_channel_axis(node.op, graph_.type(node.output).rank()) == 1;
    if (node.has_residual() || graph_.type(node.inputs[kBias]).rank() != 1 || !on_axis_one) return false;
    const bool depthwise = layer_groups(node.op) == channels_ && has_the_channels(node.inputs[kSource]) &&
                           has_the_channels(node.output);
    if (!depthwise && layer_groups(node.op) != 1) return false;
    if (depthwise) {
      include(node.inputs[kSource]);
      include(node.output);
    }
    if (as_reader && !depthwise) {
      constants.insert({index, kFilter, 1});
    } else {
      constants.insert({{index, kFilter, 0}, {index, kBias, 0}});
    }
    return true;
  }

  bool follow(size_t index, bool as_reader) {
    const Node& node = graph_.nodes[index];
    if (is_layer(node.op)) return follow_layer(index, as_reader);
    const bool keeps_channels = facts_of(node.op).flow == Flow::Elementwise || is_pool(node.op) ||
                                (node.as<Reshape>() != nullptr && has_the_channels(node.inputs[0]) &&
                                 graph_.shape(node.inputs[0])[0] == graph_.shape(node.output)[0]);
    if (!keeps_channels || !has_the_channels(node.output)) return false;
    include(node.output);
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const TensorId id = node.inputs[operand];
      // Broadcasting lines the axes up from the back.
      const int64_t axis = node.as<Reshape>() != nullptr
                               ? 1
                               : 1 + std::ssize(graph_.shape(id)) - std::ssize(graph_.shape(node.output));
      if (axis < 0 || graph_.shape(id)[axis] == 1) continue;
      if (graph_.constant(id) != nullptr) {
        constants.insert({index, operand, axis});
      } else if (axis == 1) {
        include(id);
      } else {
        return false;
      }
    }
    return true;
  }

  const Graph& graph_;
  const Uses& uses_;
  size_t gather_;
  int64_t channels_;
  std::vector<TensorId> waiting_;
};

template <class Value>
void reorder(std::vector<Value>& values, const ChannelOrder& order) {
  const std::vector<Value> old = values;
  for (size_t i = 0; i < values.size(); ++i) values[i] = old[order[i]];
}

Array reordered(const Array& values, int64_t axis, const ChannelOrder& order) {
  TensorType type = values.type();
  if (type.quant.per_channel() && type.quant.axis == axis) {
    reorder(type.quant.factors, order);
    if (type.quant.zero_points.size() > 1) reorder(type.quant.zero_points, order);
  }
  const AxisSplit split = split_at(type.shape, axis);
  const size_t run = split.inner * info(type.dtype).bytes;
  Array result(type);
  const std::span<std::byte> bytes = result.mutable_bytes();
  for (int64_t i = 0; i < split.outer * split.size; ++i) {
    const int64_t source = i - i % split.size + order[i % split.size];
    std::ranges::copy(values.bytes().subspan(source * run, run), bytes.subspan(i * run).begin());
  }
  return result;
}

void reorder(Origin& origin, const ChannelOrder& order) {
  if (!origin.is_unchanged() && origin.axis != 1) origin = {};
  if (origin.name.empty()) return;
  reorder(origin.gains, order);
  reorder(origin.offsets, order);
  reorder(origin.channels, order);
  if (origin.channels.empty()) origin.channels = order;
  origin.axis = 1;
}

}  // namespace

void absorb_channel_orders(Graph& graph) {
  const Uses uses(graph);
  std::set<TensorId> restored;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const std::optional<ChannelOrder> order = order_undone_by(graph, graph.nodes[index]);
    if (!order) continue;
    Region region(graph, uses, index);
    if (!region.grow()) continue;
    for (const auto& [node, operand, axis] : region.constants) {
      const Tensor old = graph.tensors[graph.nodes[node].inputs[operand]];
      graph.nodes[node].inputs[operand] =
          graph.add_constant(reordered(old.value.value(), axis, *order), old.name);
    }
    for (const TensorId id : region.tensors) {
      reorder(graph.tensors[id].origin, *order);
      // Under its old name, the read-back would hold it against the old order.
      graph.nodes[uses.producer(id).value()].name += "/reordered";
    }
    restored.insert(graph.nodes[index].output);
  }
  if (restored.empty()) return;
  rewrite(graph, [&](Rewriter& /*edit*/, const Node& node) {
    return restored.contains(node.output) ? std::optional(node.inputs[0]) : std::nullopt;
  });
}

}  // namespace qport::litert
