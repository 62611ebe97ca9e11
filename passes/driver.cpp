#include <cstdlib>

#include "ir/verifier.h"
#include "passes/passes.h"
#include "support/messages.h"

namespace qport::passes {
namespace {

std::optional<int64_t>& replacements_left() {
  static const char* given = std::getenv("QPORT_STOP_PASSES_AFTER");
  static auto left =
      given != nullptr ? std::optional<int64_t>(std::strtoll(given, nullptr, 10)) : std::nullopt;
  return left;
}

bool sweep(Graph& graph, Pass pass) {
  std::optional<int64_t>& left = replacements_left();
  const bool changed = rewrite(graph, [&](Rewriter& build, const Node& node) -> Replacement {
    if (left == 0 || !graph.type(node.output).layout.plain()) return std::nullopt;
    const Replacement result = pass.rule(build, node);
    if (result && left && --*left == 0)
      warn("the passes stop here, after {} on {}", pass.name, describe(node));
    return result;
  });
  if (changed) verify(graph);
  return changed;
}

}  // namespace

void stop_passes_after(std::optional<int64_t> replacements) { replacements_left() = replacements; }

bool run_passes(Graph& graph, std::span<const Pass> passes, int most_rounds) {
  for (int round = 0; round < most_rounds; ++round) {
    bool changed = false;
    for (const Pass& pass : passes)
      changed |= within(text("the pass {}", pass.name), [&] { return sweep(graph, pass); });
    if (!changed) return true;
  }
  return false;
}

}  // namespace qport::passes
