#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// The nodes before this one are merged already, so there are two of them at most.
constexpr int kLongestChain = 3;

}  // namespace

Replacement merge_affine(Rewriter& build, const Node& node) {
  std::optional<Affine> chain = as_affine(build, node);
  for (int length = 1; chain && length <= kLongestChain; ++length) {
    const int needed = (chain->has_scale() ? 1 : 0) + (chain->has_shift() ? 1 : 0);
    if (needed < length) return add_affine(build, *chain);
    const std::optional<Node> before = sole_producer(build, chain->x);
    const std::optional<Affine> step = before ? as_affine(build, *before) : std::nullopt;
    chain = step ? compose(*chain, *step) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace qport::passes
