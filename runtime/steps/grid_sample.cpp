// Sampling a map at computed places, as deformable attention does. Each tap is a run of channels.
#include <algorithm>

#include "runtime/steps/steps.h"

namespace qport::runtime {

std::optional<View> plan_operator(Planner& planner, const Node& node, const GridSample& op) {
  const Graph& graph = planner.graph();
  if (!on_real_values(graph, node)) return std::nullopt;
  View map = as_floats(planner, planner.view(node.inputs[0]));
  if (!map.is_contiguous_along(1)) map = dense(planner, map, channels_last());
  const View grid = as_floats(planner, planner.view(node.inputs[1]));
  const View result = planner.allocate({.shape = graph.shape(node.output)}, channels_last());

  const auto run = [op, grid, from = Image(map), to = Image(result)](int64_t image, std::byte*) {
    for (int64_t y = 0; y < to.height; ++y) {
      for (int64_t x = 0; x < to.width; ++x) {
        const std::byte* place =
            grid.address.get() + image * grid.pitches[0] + y * grid.pitches[1] + x * grid.pitches[2];
        const GridTaps taps = grid_taps(op, {from.height, from.width}, *reinterpret_cast<const float*>(place),
                                        *reinterpret_cast<const float*>(place + grid.pitches[3]));
        auto* const sums = reinterpret_cast<float*>(to.pixel(image, y, x));
        std::fill_n(sums, to.channels, 0.0F);
        for (const GridTap& tap : taps) {
          if (tap.weight == 0) continue;
          const auto* const cell = reinterpret_cast<const float*>(from.pixel(image, tap.row, tap.column));
          for (int64_t channel = 0; channel < to.channels; ++channel)
            sums[channel] += cell[channel] * tap.weight;
        }
      }
    }
  };
  planner.add({.algorithm = "GRID_SAMPLE", .tasks = result.shape()[0], .run = run}, {map, grid, result});
  return deliver(planner, result, node.output);
}

}  // namespace qport::runtime
