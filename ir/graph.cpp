#include "ir/graph.h"

#include <algorithm>
#include <utility>

#include "ir/geometry.h"
#include "ir/pixel_input.h"
#include "support/messages.h"

namespace qport {

TensorId Graph::add_tensor(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Graph::add_constant(Array value, std::string tensor_name) {
  TensorType value_type = value.type();
  return add_tensor({std::move(tensor_name), std::move(value_type), std::move(value)});
}

std::vector<TensorType> Graph::input_types(const Node& node) const {
  std::vector<TensorType> types;
  types.reserve(node.inputs.size());
  for (const TensorId input : node.inputs) types.push_back(type(input));
  return types;
}

std::string describe(const Node& node) {
  return text("node '{}' ({})", printable_line(node.name), operator_label(node.op));
}

bool has_quantized_tensors(const Graph& graph) {
  for (TensorId id = 0; id < graph.tensors.size(); ++id) {
    if (graph.type(id).quantized() && !is_pixel_port(graph, id)) return true;
  }
  return false;
}

int64_t multiply_accumulates(const Graph& graph, const Node& node) {
  if (node.as<MatMul>() != nullptr)
    return graph.type(node.output).elements() * graph.shape(node.inputs[0]).back();
  if (!is_layer(node.op)) return 0;
  // The whole filter is applied once at each output position, or for a deconvolution, at each input position.
  const Shape& map = graph.shape(node.as<Deconv>() != nullptr ? node.inputs[kSource] : node.output);
  const AxisSplit split = split_at(map, layer_channel_axis(node.op, map.size()));
  return split.outer * split.inner * graph.type(node.inputs[kFilter]).elements();
}

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (!tensor.value) continue;
    const auto stored = static_cast<int64_t>(tensor.type.bytes());
    bytes += info(tensor.type.dtype).bits == 4 ? ceil_div(stored, 2) : stored;
  }
  return bytes;
}

Uses::Uses(const Graph& graph)
    : producers_(graph.tensors.size()), consumers_(graph.tensors.size()), is_output_(graph.tensors.size()) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    producers_[graph.nodes[index].output] = index;
    for (const TensorId input : graph.nodes[index].inputs) {
      if (consumers_[input].empty() || consumers_[input].back() != index) consumers_[input].push_back(index);
    }
  }
  for (const Port& port : graph.outputs) is_output_[port.tensor] = true;
}

std::optional<size_t> Uses::sole_consumer(TensorId id) const {
  if (is_output_[id] || consumers_[id].size() != 1) return std::nullopt;
  return consumers_[id][0];
}

void remove_dead_code(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const Port& port : graph.inputs) needed[port.tensor] = true;
  for (const Port& port : graph.outputs) needed[port.tensor] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!needed[node->output]) continue;
    for (const TensorId input : node->inputs) needed[input] = true;
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed[node.output]; });

  std::vector<Tensor> all = std::exchange(graph.tensors, {});
  std::vector<TensorId> renumbered(all.size());
  for (size_t id = 0; id < all.size(); ++id) {
    if (needed[id]) renumbered[id] = graph.add_tensor(std::move(all[id]));
  }
  for (Node& node : graph.nodes) {
    for (TensorId& input : node.inputs) input = renumbered[input];
    node.output = renumbered[node.output];
  }
  for (Port& port : graph.inputs) port.tensor = renumbered[port.tensor];
  for (Port& port : graph.outputs) port.tensor = renumbered[port.tensor];
}

}  // namespace qport
