#include <algorithm>

#include "passes/simplify/patterns.h"
#include "support/limits.h"

namespace qport::passes {
namespace {

// The pads of a Pad that only adds constant rows and columns.
std::optional<Pads> spatial_pads(const Pad& pad) {
  const auto fits = [](const std::vector<int64_t>& cells) {
    return cells[0] == 0 && cells[1] == 0 && std::ranges::min(cells) >= 0 &&
           std::ranges::max(cells) < kMaxWindowValue / 2;
  };
  if (pad.mode != PadMode::Constant || !fits(pad.before) || !fits(pad.after)) return std::nullopt;
  return Pads{pad.before[2], pad.before[3], pad.after[2], pad.after[3]};
}

void add_pads(Window& window, const Pads& more) {
  const Pads& own = window.pads;
  window.pads = {own.top + more.top, own.left + more.left, own.bottom + more.bottom, own.right + more.right};
}

bool is_never_negative(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = build.producer(id);
  if (!node) return false;
  const Function* last = node->as<Unary>() ? &node->as<Unary>()->function : activation_of(node->op);
  return last != nullptr && last->is_clamp() && last->low >= 0;
}

// Whether a pool treats its own padding as it would these cells. Every window must still see the map.
bool can_take(const Rewriter& build, const Pool& pool, const Node& pad, const Pads& pads) {
  const float value = pad.as<Pad>()->value;
  const bool sees_map = pool.window.dilations == Size2{} &&
                        std::max(pads.top, pads.bottom) < pool.kernel.height &&
                        std::max(pads.left, pads.right) < pool.kernel.width;
  if (!sees_map || pool.ceil_mode || pool.window.pads != Pads{}) return false;
  if (pool.kind == PoolKind::Average) return value == 0;
  return value <= std::numeric_limits<float>::lowest() ||
         (value <= 0 && is_never_negative(build, pad.inputs[0]));
}

}  // namespace

Replacement fold_pads(Rewriter& build, const Node& node) {
  Node folded = node;
  auto* conv = std::get_if<ConvBias>(&folded.op);
  auto* pool = std::get_if<Pool>(&folded.op);
  if (conv == nullptr && pool == nullptr) return std::nullopt;
  Window& window = conv != nullptr ? conv->window : pool->window;
  const std::optional<Node> pad = build.producer_as<Pad>(node.inputs[0]);
  if (!pad || window.pad_rule != PadRule::Explicit || !keeps_encoding(build.graph(), *pad))
    return std::nullopt;
  const std::optional<Pads> pads = spatial_pads(*pad->as<Pad>());
  if (!pads || build.type(pad->inputs[0]).elements() == 0) return std::nullopt;
  if (conv != nullptr ? pad->as<Pad>()->value != 0 : !can_take(build, *pool, *pad, *pads))
    return std::nullopt;

  if (pool != nullptr) pool->count_padding = pool->kind == PoolKind::Average;
  add_pads(window, *pads);
  folded.inputs[0] = pad->inputs[0];
  return add_as(build, folded, node.output);
}

}  // namespace qport::passes
