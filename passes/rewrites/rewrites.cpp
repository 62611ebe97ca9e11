#include "passes/rewrites/rewrites.h"

#include <algorithm>
#include <stdexcept>

#include "ir/size_record.h"
#include "support/text.h"

namespace qport::rewrites {
namespace {

// A replacement may need rewriting in its turn, but no chain of rules is nearly this long.
constexpr int kMostSweeps = 64;

bool is_quantized(const Graph& graph, const Node& node) {
  if (node.as<Recurrent>()) return false;  // it computes in float, however its filters are stored
  const auto quantized = [&](TensorId id) { return graph.type(id).quantized(); };
  return quantized(node.output) || std::ranges::any_of(node.inputs, quantized);
}

// The rules are exact at the sizes that they see. For these nodes, those do not matter.
bool is_rewritten_alike_at_every_size(const Graph& graph, const Node& node) {
  const auto is_constant = [&](TensorId id) { return graph.constant(id) != nullptr; };
  if (const auto* conv = node.as<ConvBias>()) return conv->window.pad_rule == PadRule::Explicit;
  return node.as<Unary>() || node.as<Dense>() || std::ranges::all_of(node.inputs, is_constant);
}

}  // namespace

void apply(Graph& graph, const std::vector<Rule>& rules) {
  const Rule first_that_fits = [&](Rewriter& build, const Node& node) -> Replacement {
    if (is_quantized(build.graph(), node)) return std::nullopt;
    for (const Rule& rule : rules) {
      const Replacement replacement = rule(build, node);
      if (!replacement) continue;
      if (!is_rewritten_alike_at_every_size(graph, node))
        fix_input_sizes(graph, text("{} was rewritten for the target at its size", describe(node)));
      return replacement;
    }
    return std::nullopt;
  };
  const passes::Pass pass = {"rewrite_for_target", first_that_fits};
  if (!passes::run_passes(graph, {&pass, 1}, kMostSweeps))
    throw std::logic_error("the target's rewrites undo each other");
}

TensorId gather(Builder& build, TensorId x, int64_t axis, const std::vector<int64_t>& indices) {
  const Array list = Array::integers({DataType::I32, {std::ssize(indices)}}, indices);
  return build.add(Gather{axis}, {x, build.constant(list)});
}

TensorId pad_with_zeros(Builder& build, TensorId x, const Pads& pads) {
  if (pads == Pads{}) return x;
  return build.add(Pad{{0, 0, pads.top, pads.left}, {0, 0, pads.bottom, pads.right}}, {x});
}

}  // namespace qport::rewrites
