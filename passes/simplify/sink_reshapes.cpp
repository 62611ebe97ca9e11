#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// A reshape of [N, C, 1, W] to [N, C, W], or of [N, C, 1, 1] to [N, C].
std::optional<Node> dropped_axes(const Rewriter& build, TensorId id) {
  const std::optional<Node> reshape = build.producer_as<Reshape>(id);
  if (!reshape || !is_float(build.graph(), *reshape)) return std::nullopt;
  const Shape from = build.shape(reshape->inputs[0]);
  const Shape to = build.shape(id);
  const bool drops =
      from.size() == 4 && (to == Shape{from[0], from[1], from[3]} || to == Shape{from[0], from[1]});
  return drops ? reshape : std::nullopt;
}

}  // namespace

Replacement sink_reshapes(Rewriter& build, const Node& node) {
  if (!(node.as<Unary>() || node.as<Binary>()) || !is_float(build.graph(), node)) return std::nullopt;
  if (std::optional<Affine> affine = as_affine(build, node)) {
    const std::optional<Node> reshape = dropped_axes(build, affine->x);
    if (!reshape || !affine->is_along(1)) return std::nullopt;
    affine->x = reshape->inputs[0];
    return build.add(reshape->op, {add_affine(build, *affine)});
  }

  std::optional<Node> reshape;
  std::vector<TensorId> maps;
  for (const TensorId input : node.inputs) {
    reshape = dropped_axes(build, input);
    if (!reshape || build.shape(input) != build.shape(node.output)) return std::nullopt;
    maps.push_back(reshape->inputs[0]);
  }
  return build.add(reshape->op, {build.add(node.op, maps)});
}

}  // namespace qport::passes
