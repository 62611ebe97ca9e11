#include "quantizer/reshaping/gain_rules.h"

#include <numeric>

namespace qport::quantizer {

std::vector<size_t> operands_sharing_gain(const Graph& graph, const Node& node) {
  const Function* function = final_function(node.op);
  if (function != nullptr && !passes_gains(*function)) return {};
  if (is_layer(node.op)) return node.has_residual() ? std::vector<size_t>{kResidual} : std::vector<size_t>{};
  if (facts_of(node.op).flow == Flow::Mixed) return {};
  if (const auto* pad = node.as<Pad>(); pad != nullptr && pad->mode == PadMode::Constant && pad->value != 0)
    return {};
  if (const auto* binary = node.as<Binary>()) {
    using enum BinaryKind;
    const bool second_is_larger =
        graph.type(node.inputs[1]).elements() > graph.type(node.inputs[0]).elements();
    if (binary->kind == Mul) return {second_is_larger ? size_t{1} : size_t{0}};
    if (binary->kind == PRelu) return {0};
    if (binary->kind != Add && binary->kind != Sub && binary->kind != Max && binary->kind != Min) return {};
  }
  std::vector<size_t> all(facts_of(node.op).takes == Takes::NumbersAndIndices ? 1 : node.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

bool passes_signs(const Node& node) {
  const Function* function = final_function(node.op);
  if (function != nullptr && !function->is_identity()) return false;
  if (const auto* binary = node.as<Binary>())
    return binary->is_any_of({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Mul});
  if (const auto* pool = node.as<Pool>()) return pool->kind == PoolKind::Average;
  if (const auto* pool = node.as<AdaptivePool>()) return pool->kind == PoolKind::Average;
  return is_layer(node.op) || only_moves_data(node.op) || node.as<Resize>() != nullptr;
}

bool passes_offsets(const Graph& graph, const Node& node) {
  if (const auto* binary = node.as<Binary>())
    return binary->is_any_of({BinaryKind::Add, BinaryKind::Sub}) && binary->activation.is_identity();
  if (const auto* pool = node.as<Pool>()) return !pool->count_padding;
  if (is_pool(node.op) || node.as<Resize>() != nullptr) return true;
  // Padding and constants would stay where they are.
  const auto is_real_constant = [&](TensorId id) {
    return graph.constant(id) != nullptr && graph.type(id).dtype == DataType::F32;
  };
  return only_moves_data(node.op) && node.as<Pad>() == nullptr &&
         std::ranges::none_of(node.inputs, is_real_constant);
}

bool takes_gains_itself(const Graph& graph, const Node& node, size_t operand, int64_t axis) {
  const Array* constant = graph.constant(node.inputs[operand]);
  if (is_layer(node.op) || constant == nullptr || constant->dtype() != DataType::F32) return false;
  const Shape& shape = constant->shape();
  const Shape& result = graph.shape(node.output);
  const int64_t own_axis = axis - std::ssize(result) + std::ssize(shape);
  return node.as<Concat>() != nullptr || constant->elements() == 1 ||
         (own_axis >= 0 && shape[own_axis] == result[axis]);
}

}  // namespace qport::quantizer
