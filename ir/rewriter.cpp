#include "ir/rewriter.h"

#include <numeric>
#include <utility>

#include "support/messages.h"

namespace qport {

Rewriter::Rewriter(Graph& graph)
    : Builder(graph),
      producers_(graph.tensors.size()),
      readers_(graph.tensors.size()),
      aliases_(graph.tensors.size()) {
  std::iota(aliases_.begin(), aliases_.end(), 0);
  for (const Port& port : graph.outputs) ++readers_[port.tensor];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (readers_[node->output] == 0) continue;
    for (const TensorId input : node->inputs) ++readers_[input];
  }
}

std::optional<Node> Rewriter::producer(TensorId id) const {
  const std::optional<size_t> index = id < producers_.size() ? producers_[id] : std::nullopt;
  if (!index) return std::nullopt;
  return graph().nodes[*index];
}

// A node counts as a reader only while its own result is read, so a change can spread up the graph.
void Rewriter::add_readers(TensorId id, int change) {
  std::vector<std::pair<TensorId, int>> changes = {{id, change}};
  while (!changes.empty()) {
    const auto [tensor, amount] = changes.back();
    changes.pop_back();
    const bool was_read = readers_[tensor] > 0;
    readers_[tensor] += amount;
    const std::optional<size_t> index = producers_[tensor];
    if (!index || was_read == (readers_[tensor] > 0)) continue;
    for (const TensorId input : graph().nodes[*index].inputs) changes.emplace_back(input, was_read ? -1 : 1);
  }
}

void Rewriter::substitute(const Node& node, TensorId result, size_t first_new_node) {
  std::vector<Node>& nodes = graph().nodes;
  std::vector<Tensor>& tensors = graph().tensors;
  if (tensors[result].type.shape != tensors[node.output].type.shape) {
    refuse("a rewrite changed its shape from {} to {}", to_string(shape(node.output)),
           to_string(shape(result)));
  }
  if (nodes.size() > first_new_node && nodes.back().output == result) {
    // Writing into the old tensor keeps its number, name and origin.
    tensors[node.output].type = tensors[result].type;
    result = nodes.back().output = node.output;
  } else if (tensors[result].origin.name.empty()) {
    tensors[result].origin = tensors[node.output].origin;
  }
  aliases_[node.output] = result;
  producers_.resize(tensors.size());
  readers_.resize(tensors.size());
  for (size_t index = first_new_node; index < nodes.size(); ++index) producers_[nodes[index].output] = index;
  add_readers(result, std::exchange(readers_[node.output], 0));
  for (const TensorId input : node.inputs) add_readers(input, -1);
}

bool Rewriter::apply(const Rule& rule, Node node) {
  if (readers_[node.output] == 0) return false;
  for (TensorId& input : node.inputs) input = aliases_[input];
  std::vector<Node>& nodes = graph().nodes;
  const size_t first_new_node = nodes.size();
  set_name(node.name);
  const std::optional<TensorId> result = rule(*this, node);
  if (result && *result != node.output) {
    within(describe(node), [&] { substitute(node, *result, first_new_node); });
    return true;
  }
  nodes.resize(first_new_node);  // whatever the rule built before it declined
  producers_[node.output] = nodes.size();
  nodes.push_back(std::move(node));
  return false;
}

bool rewrite(Graph& graph, const Rewriter::Rule& rule) {
  Rewriter rewriter(graph);
  bool changed = false;
  for (Node& node : std::exchange(graph.nodes, {})) changed |= rewriter.apply(rule, std::move(node));
  for (Port& port : graph.outputs) port.tensor = rewriter.aliases_[port.tensor];
  remove_dead_code(graph);
  return changed;
}

}  // namespace qport
