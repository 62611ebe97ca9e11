#include <algorithm>

#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"
#include "passes/shapes.h"

namespace qport::rewrites {
namespace {

bool is_condition_or_index(const Node& node, size_t operand) {
  return (node.as<Select>() && operand == 0) || (node.as<Gather>() && operand == 1);
}

// Few of a phone's operators take integers. Those in a vision model are class numbers, cell numbers and
// truth values, which float32 holds exactly.
Replacement compute_in_float(Rewriter& build, const Node& node) {
  if (node.as<Convert>()) return std::nullopt;
  std::vector<TensorId> operands = node.inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const DataType dtype = build.type(operands[i]).dtype;
    if (dtype == DataType::F32 || is_quantized(dtype) || is_condition_or_index(node, i)) continue;
    operands[i] = build.convert(operands[i], {});
  }
  if (operands == node.inputs) return std::nullopt;
  return build.convert(build.add(node.op, operands), {build.type(node.output).dtype});
}

}  // namespace

Replacement expand_arithmetic(Rewriter& build, const Node& node) {
  if (const Replacement in_float = compute_in_float(build, node)) return in_float;
  const auto* binary = node.as<Binary>();
  if (!binary || binary->kind != BinaryKind::Mod) return std::nullopt;
  const Term dividend(build, node.inputs[0]);
  const Term divisor(build, node.inputs[1]);
  const Term whole = (dividend / divisor).apply(FunctionKind::Floor) * divisor;
  return dividend.combine(BinaryKind::Sub, whole, binary->activation).id();
}

TensorId tiled_to(Builder& build, TensorId x, const Shape& shape) {
  if (build.shape(x) == shape) return x;
  const Shape padded = padded_to_rank(build.shape(x), shape.size());
  Tile tile;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    tile.repeats.push_back(padded[axis] == 1 ? shape[axis] : 1);
  return build.add(tile, {build.reshape(x, padded)});
}

Rule tile_operands(std::vector<BinaryKind> without_broadcast) {
  return [kinds = std::move(without_broadcast)](Rewriter& build, const Node& node) -> Replacement {
    const auto* binary = node.as<Binary>();
    if (!node.as<Select>() && (!binary || std::ranges::count(kinds, binary->kind) == 0)) return std::nullopt;
    std::vector<TensorId> operands;
    for (const TensorId id : node.inputs) operands.push_back(tiled_to(build, id, build.shape(node.output)));
    return operands == node.inputs ? std::nullopt : Replacement(build.add(node.op, operands));
  };
}

}  // namespace qport::rewrites
