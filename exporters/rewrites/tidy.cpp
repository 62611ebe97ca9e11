#include <algorithm>

#include "exporters/rewrites/rewrites.h"
#include "runtime/reference/reference.h"

namespace qport::rewrites {
namespace {

Replacement shorten_reshape(Rewriter& build, const Node& node) {
  const std::optional<Node> earlier = build.producer_as<Reshape>(node.inputs[0]);
  if (!earlier) return std::nullopt;
  return build.reshape(earlier->inputs[0], build.shape(node.output));
}

Replacement drop_empty_operands(Rewriter& build, const Node& node) {
  std::vector<TensorId> filled = node.inputs;
  std::erase_if(filled, [&](TensorId id) { return build.type(id).elements() == 0; });
  if (filled.size() == 1) return filled[0];
  if (filled.empty() || filled == node.inputs) return std::nullopt;
  return build.add(node.op, filled);
}

bool changes_nothing(const Graph& graph, const Node& node) {
  if (graph.type(node.inputs[0]) != graph.type(node.output)) return false;
  if (const auto* unary = node.as<Unary>()) return unary->function.is_identity();
  if (const auto* transpose = node.as<Transpose>()) return std::ranges::is_sorted(transpose->order);
  if (const auto* reduce = node.as<Reduce>()) return reduce->kind != ReduceKind::L2;
  return node.as<Reshape>() || node.as<Tile>() || node.as<Convert>() || node.as<DepthToSpace>() ||
         node.as<SpaceToDepth>();
}

}  // namespace

Replacement fold_constants(Rewriter& build, const Node& node) {
  std::vector<Array> operands;
  for (const TensorId id : node.inputs) {
    const std::optional<Array> value = build.value(id);
    if (!value) return std::nullopt;
    operands.push_back(*value);
  }
  return build.constant(reference::evaluate(node.op, operands, build.type(node.output)));
}

Replacement drop_idle_nodes(Rewriter& build, const Node& node) {
  if (changes_nothing(build.graph(), node)) return node.inputs[0];
  if (node.as<Reshape>()) return shorten_reshape(build, node);
  if (node.as<Concat>()) return drop_empty_operands(build, node);
  return std::nullopt;
}

}  // namespace qport::rewrites
