#include <algorithm>
#include <cmath>

#include "passes/rewrites/device_resize.h"
#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

// Two formulas for one position differ by float32 rounding.
constexpr double kPositionTolerance = 1e-4;

double position(const ResizeTap& tap) {
  return static_cast<double>(tap.low) + static_cast<double>(tap.high - tap.low) * tap.weight;
}

bool same_positions(const ResizeTaps& first, const ResizeTaps& second) {
  const auto close = [](double a, double b) { return std::abs(a - b) <= kPositionTolerance; };
  return std::ranges::equal(first.rows, second.rows, close, position, position) &&
         std::ranges::equal(first.columns, second.columns, close, position, position);
}

TensorId resize_along(Builder& build, TensorId x, int64_t axis, const std::vector<ResizeTap>& taps) {
  std::vector<int64_t> low_cells;
  std::vector<int64_t> high_cells;
  std::vector<float> low_weights;
  std::vector<float> high_weights;
  for (const ResizeTap& tap : taps) {
    low_cells.push_back(tap.low);
    high_cells.push_back(tap.high);
    low_weights.push_back(1 - tap.weight);
    high_weights.push_back(tap.weight);
  }
  if (low_cells == high_cells) return gather(build, x, axis, low_cells);

  Shape line(4, 1);
  line[axis] = std::ssize(taps);
  const auto weighted = [&](const std::vector<int64_t>& cells, const std::vector<float>& weights) {
    const Term gathered(build, gather(build, x, axis, cells));
    return gathered * Term(build, build.constant(Array::floats(line, weights)));
  };
  const Term low = weighted(low_cells, low_weights);
  return (low + weighted(high_cells, high_weights)).id();
}

// A resize is judged by the cells that it reads, since many conventions agree at a given size.
Replacement simplify(Rewriter& build, const Node& node, std::vector<CoordinateRule> rules) {
  const Resize& resize = *node.as<Resize>();
  const TensorId x = node.inputs[0];
  const Size2 input = spatial_size(build.shape(x));
  const ResizeTaps taps = resize_taps(resize, input);

  std::ranges::stable_partition(rules, [&](CoordinateRule rule) { return rule == resize.coordinates; });
  for (const CoordinateRule rule : rules) {
    const DeviceResize candidate = {resize.mode, rule, spatial_size(build.shape(node.output))};
    const Resize op = candidate.as_operator();
    if (!same_positions(taps, resize_taps(op, input)) || !candidate.rounds_like_operator(input)) continue;
    if (resize.size && resize.coordinates == rule && resize.nearest == op.nearest) return std::nullopt;
    return build.add(op, {x});
  }
  return resize_along(build, resize_along(build, x, 2, taps.rows), 3, taps.columns);
}

}  // namespace

Rule simplify_resizes(std::vector<CoordinateRule> linear, std::vector<CoordinateRule> nearest) {
  return [linear = std::move(linear), nearest = std::move(nearest)](Rewriter& build, const Node& node) {
    const auto* resize = node.as<Resize>();
    return resize ? simplify(build, node, resize->mode == ResizeMode::Linear ? linear : nearest)
                  : std::nullopt;
  };
}

}  // namespace qport::rewrites
