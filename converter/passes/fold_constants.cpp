#include "converter/passes/passes.h"
#include "converter/passes/patterns.h"
#include "runtime/reference/reference.h"

namespace qport {
namespace passes {
namespace {

Replacement as_constant(Rewriter& build, const Node& node) {
  std::vector<Array> operands;
  for (const TensorId input : node.inputs) {
    const Array* value = build.graph().constant(input);
    if (value == nullptr) return std::nullopt;
    operands.push_back(*value);
  }
  const Array result =
      reference::evaluate(node.op, operands, build.type(node.output), build.graph().rounding);
  return build.constant(result, build.graph().tensors[node.output].name);
}

}  // namespace
}  // namespace passes

bool fold_constants(Graph& graph) { return passes::rewrite_plain(graph, passes::as_constant); }

}  // namespace qport
