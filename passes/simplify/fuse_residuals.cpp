#include "passes/simplify/patterns.h"

namespace qport::passes {

Replacement fuse_residuals(Rewriter& build, const Node& node) {
  const Binary* add = node.as<Binary>();
  if (add == nullptr || add->kind != BinaryKind::Add || !is_float(build.graph(), node)) return std::nullopt;
  if (build.shape(node.inputs[0]) != build.shape(node.inputs[1])) return std::nullopt;

  // Of two layers, the one with more work takes the sum: the other is a block's shortcut.
  std::optional<Node> chosen;
  for (size_t index = 0; index < 2; ++index) {
    const TensorId other = node.inputs[1 - index];
    std::optional<Node> layer = sole_producer(build, node.inputs[index]);
    if (!layer || !is_layer(layer->op) || layer->has_residual() || !activation_of(layer->op)->is_identity())
      continue;
    if (real_constant(build, other)) continue;
    if (chosen && multiply_accumulates(build.graph(), *chosen) >= multiply_accumulates(build.graph(), *layer))
      continue;
    layer->inputs.push_back(other);
    chosen = layer;
  }
  if (!chosen) return std::nullopt;
  *activation_of(chosen->op) = add->activation;
  return add_as(build, *chosen, node.output);
}

}  // namespace qport::passes
