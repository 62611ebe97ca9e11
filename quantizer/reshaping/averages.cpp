#include <algorithm>

#include "ir/geometry.h"
#include "ir/rewriter.h"
#include "ir/size_record.h"
#include "quantizer/reshaping/reshaping.h"

namespace qport::quantizer {
namespace {

// Drivers take only small filters, so a long side is first pooled into equal cells. The layer then averages
// their rounding errors away. The sizes are judgements; no driver was measured.
int64_t cells_along(int64_t side) {
  constexpr int64_t kShortSide = 8;
  constexpr int64_t kFewestCells = 4;
  constexpr int64_t kMostCells = 16;
  if (side <= kShortSide) return side;
  for (int64_t cells = kFewestCells; cells <= kMostCells; ++cells) {
    if (side % cells == 0) return cells;
  }
  return 1;
}

std::optional<TensorId> as_depthwise_layer(Rewriter& edit, TensorId map) {
  const Size2 size = spatial_size(edit.shape(map));
  const Size2 cells = {cells_along(size.height), cells_along(size.width)};
  if (cells.height * cells.width <= 1) return std::nullopt;
  if (cells != size) {
    const Size2 cell = {size.height / cells.height, size.width / cells.width};
    map = edit.add(Pool{PoolKind::Average, cell, {.strides = cell}}, {map});
  }
  const int64_t channels = edit.shape(map)[1];
  Array filter({.shape = {channels, 1, cells.height, cells.width}});
  std::ranges::fill(filter.mutable_values<float>(), 1 / static_cast<float>(cells.height * cells.width));
  return edit.layer(ConvBias{.groups = channels}, map, filter);
}

}  // namespace

void turn_averages_into_layers(Graph& graph, const Settings& settings) {
  const Plan plan(graph, settings);
  std::set<TensorId> averages;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const auto* pool = node.as<AdaptivePool>();
    const bool is_global_average =
        pool != nullptr && pool->kind == PoolKind::Average && pool->size == Size2{};
    if (is_global_average && plan.nodes[index].integer && graph.type(node.output).elements() > 0 &&
        settings.rules.rule_for(node.op).rule == ScaleRule::KeepsScale) {
      averages.insert(node.output);
    }
  }
  if (averages.empty()) return;
  const bool changed = rewrite(graph, [&](Rewriter& edit, const Node& node) {
    return averages.contains(node.output) ? as_depthwise_layer(edit, node.inputs[0]) : std::nullopt;
  });
  if (changed) fix_input_sizes(graph, "its global averages became layers of their maps' size");
}

}  // namespace qport::quantizer
