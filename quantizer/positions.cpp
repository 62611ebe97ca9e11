#include "quantizer/positions.h"

namespace qport::quantizer {

std::vector<bool> find_position_sources(const Graph& graph) {
  std::vector<bool> is_source(graph.tensors.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const OperatorFacts facts = facts_of(node->op);
    if (facts.takes == Takes::RealsAndCoordinates) is_source[node->inputs[1]] = true;
    const bool truncates = node->as<Convert>() != nullptr && graph.type(node->output).dtype != DataType::F32;
    const bool passes_on = is_source[node->output] && !is_layer(node->op);
    if (facts.gives != Gives::Indices && !truncates && !passes_on) continue;
    for (const TensorId input : node->inputs) is_source[input] = graph.type(input).dtype == DataType::F32;
  }
  return is_source;
}

}  // namespace qport::quantizer
