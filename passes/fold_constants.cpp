#include "passes/passes.h"
#include "runtime/reference/reference.h"

namespace qport::passes {

Array folded(const Graph& graph, const Node& node, std::span<const Array> operands) {
  return reference::evaluate(node.op, operands, graph.type(node.output), graph.rounding);
}

Replacement fold_constants(Rewriter& build, const Node& node) {
  const Graph& graph = build.graph();
  std::vector<Array> operands;
  for (const TensorId input : node.inputs) {
    if (graph.constant(input) == nullptr) return std::nullopt;
    operands.push_back(*graph.constant(input));
  }
  return build.constant(folded(graph, node, operands), graph.tensors[node.output].name);
}

}  // namespace qport::passes
