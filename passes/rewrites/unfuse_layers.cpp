#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {

Replacement unfuse_layers(Rewriter& build, const Node& node) {
  if (!is_layer(node.op)) return std::nullopt;
  const Function activation = *activation_of(node.op);
  const int64_t channels = build.shape(node.inputs[kFilter])[0];
  const bool bias_is_a_list = build.type(node.inputs[kBias]).rank() == 1;
  const bool bias_is_constant = build.value(node.inputs[kBias]).has_value();
  if (activation.is_clamp() && !node.has_residual() && bias_is_a_list) return std::nullopt;

  TensorId bias = node.inputs[kBias];
  std::vector<TensorId> addends;
  if (!bias_is_a_list && bias_is_constant && build.type(bias).elements() == channels) {
    bias = build.constant(build.value(bias)->reshaped({channels}));
  } else if (!bias_is_a_list) {
    addends.push_back(bias);
    bias = build.constant(Array(TensorType{.shape = {channels}}));
  }
  if (node.has_residual()) addends.push_back(node.inputs[kResidual]);

  // A clamp stays fused into whichever node comes last, so that the range is measured after it.
  const Function clamp = activation.is_clamp() ? activation : Function{};
  Operator layer = node.op;
  *activation_of(layer) = addends.empty() ? clamp : Function{};
  TensorId x = build.add(layer, {node.inputs[kSource], node.inputs[kFilter], bias});
  for (size_t i = 0; i < addends.size(); ++i) {
    x = build.add(Binary{BinaryKind::Add, i + 1 == addends.size() ? clamp : Function{}}, {x, addends[i]});
  }
  return activation.is_clamp() ? x : build.unary(activation, x);
}

}  // namespace qport::rewrites
