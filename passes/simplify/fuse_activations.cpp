#include <algorithm>

#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// second(first(x)) as one function.
std::optional<Function> in_turn(const Function& first, const Function& second) {
  if (first.is_identity()) return second;
  if (!first.is_clamp() || !second.is_clamp()) return std::nullopt;
  return Function::clamp(std::clamp(first.low, second.low, second.high),
                         std::clamp(first.high, second.low, second.high));
}

// Moves a Unary into the function that ends the node before it, where `slot` offers that function.
Replacement fused(Rewriter& build, const Node& node, Function* (*slot)(Operator&, const Function&)) {
  const Unary* unary = node.as<Unary>();
  if (unary == nullptr || !is_float(build.graph(), node) || !(unary->function.low <= unary->function.high))
    return std::nullopt;
  std::optional<Node> before = sole_producer(build, node.inputs[0]);
  Function* last = before ? slot(before->op, unary->function) : nullptr;
  const std::optional<Function> both = last != nullptr ? in_turn(*last, unary->function) : std::nullopt;
  if (!both) return std::nullopt;
  *last = *both;
  return add_as(build, *before, node.output);
}

Function* end_of_layer(Operator& op, const Function& next) {
  if (auto* unary = std::get_if<Unary>(&op)) return &unary->function;
  return is_layer(op) && next.is_activation() ? activation_of(op) : nullptr;
}

Function* end_of_binary(Operator& op, const Function& next) {
  return std::holds_alternative<Binary>(op) && next.is_clamp() ? activation_of(op) : nullptr;
}

}  // namespace

Replacement fuse_activations(Rewriter& build, const Node& node) { return fused(build, node, end_of_layer); }
Replacement fuse_binary_clamps(Rewriter& build, const Node& node) {
  return fused(build, node, end_of_binary);
}

}  // namespace qport::passes
