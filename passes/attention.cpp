#include "passes/attention.h"

namespace qport::passes {
namespace {

// A scale, a bias and a mask, each between two reshapes, is the most that exporters write.
constexpr int kMostStepsInAttention = 9;

// Walks back through elementwise operators and moves to an Op, and appends the nodes on the way.
template <class Op>
std::optional<size_t> find_upstream(const Graph& graph, const Uses& uses, TensorId id,
                                    std::vector<size_t>& way) {
  const std::optional<size_t> index = uses.producer(id);
  if (!index || graph.type(id).dtype != DataType::F32) return std::nullopt;
  const Node& node = graph.nodes[*index];
  if (node.as<Op>() != nullptr) return index;
  const Flow flow = facts_of(node.op).flow;
  if ((flow != Flow::Elementwise && flow != Flow::Moved) || node.as<Concat>() != nullptr ||
      way.size() == kMostStepsInAttention)
    return std::nullopt;
  way.push_back(*index);
  for (const TensorId input : node.inputs) {
    if (graph.type(input).elements() != graph.type(id).elements()) continue;
    if (const std::optional<size_t> found = find_upstream<Op>(graph, uses, input, way)) return found;
  }
  way.pop_back();
  return std::nullopt;
}

std::optional<Attention> attention_ending_at(const Graph& graph, const Uses& uses, size_t mix,
                                             size_t shares) {
  Attention found = {.mix = mix, .values_operand = 1 - shares};
  const std::optional<size_t> softmax =
      find_upstream<Softmax>(graph, uses, graph.nodes[mix].inputs[shares], found.after_softmax);
  if (!softmax || graph.nodes[*softmax].as<Softmax>()->logarithm) return std::nullopt;
  const std::optional<size_t> scores =
      find_upstream<MatMul>(graph, uses, graph.nodes[*softmax].inputs[0], found.before_softmax);
  if (!scores) return std::nullopt;
  found.softmax = *softmax;
  found.scores = *scores;
  return found;
}

}  // namespace

std::vector<Attention> find_attentions(const Graph& graph, const Uses& uses) {
  std::vector<Attention> all;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.as<MatMul>() == nullptr || graph.type(node.output).elements() == 0) continue;
    std::optional<Attention> found = attention_ending_at(graph, uses, index, 0);
    if (!found) found = attention_ending_at(graph, uses, index, 1);
    if (found) all.push_back(std::move(*found));
  }
  return all;
}

}  // namespace qport::passes
