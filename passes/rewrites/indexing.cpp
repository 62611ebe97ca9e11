#include <algorithm>
#include <numeric>

#include "ir/geometry.h"
#include "passes/rewrites/rewrites.h"
#include "runtime/reference/reference.h"

namespace qport::rewrites {
namespace {

bool is_negative(int64_t value) { return value < 0; }

// The reference pads the list of an axis's indices, which shows the cell that each result cell copies.
TensorId pad_by_gathering(Builder& build, const Pad& pad, TensorId x) {
  const Shape shape = build.shape(x);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Pad line = {{pad.before[axis]}, {pad.after[axis]}, pad.mode};
    if (line.before[0] == 0 && line.after[0] == 0) continue;
    std::vector<int64_t> cells(shape[axis]);
    std::iota(cells.begin(), cells.end(), 0);
    const std::vector operands = {Array::integers({DataType::I32, {shape[axis]}}, cells)};
    const TensorType padded = {DataType::I32, {line.before[0] + shape[axis] + line.after[0]}};
    x = gather(build, x, axis, reference::evaluate(line, operands, padded).to_integers());
  }
  return x;
}

TensorId pad_then_crop(Builder& build, const Pad& pad, TensorId x, const Shape& result) {
  Pad growth = pad;
  Slice crop;
  for (int64_t axis = 0; axis < std::ssize(result); ++axis) {
    growth.before[axis] = std::max<int64_t>(pad.before[axis], 0);
    growth.after[axis] = std::max<int64_t>(pad.after[axis], 0);
    crop.axes.push_back(axis);
    crop.starts.push_back(growth.before[axis] - pad.before[axis]);
    crop.ends.push_back(crop.starts.back() + result[axis]);
    crop.steps.push_back(1);
  }
  return build.add(crop, {build.add(growth, {x})});
}

Replacement simplify_pad(Rewriter& build, const Node& node, const std::vector<PadMode>& modes) {
  const Pad& pad = *node.as<Pad>();
  const TensorId x = node.inputs[0];
  const Shape shape = build.shape(x);
  const bool crops =
      std::ranges::any_of(pad.before, is_negative) || std::ranges::any_of(pad.after, is_negative);
  if (!crops && shape == build.shape(node.output)) return x;
  if (pad.mode == PadMode::Constant) {
    return crops ? Replacement(pad_then_crop(build, pad, x, build.shape(node.output))) : std::nullopt;
  }
  const bool fits_once =
      std::ranges::equal(pad.before, shape, std::less{}) && std::ranges::equal(pad.after, shape, std::less{});
  if (std::ranges::count(modes, pad.mode) > 0 && !crops && fits_once) return std::nullopt;
  return pad_by_gathering(build, pad, x);
}

Replacement simplify_slice(Rewriter& build, const Node& node) {
  const Slice& slice = *node.as<Slice>();
  TensorId x = node.inputs[0];
  if (std::ranges::none_of(slice.steps, is_negative)) {
    return build.shape(x) == build.shape(node.output) ? Replacement(x) : std::nullopt;
  }
  const std::vector<SliceRange> ranges = resolve_slice(slice, build.shape(x));
  for (const int64_t axis : slice.axes) {
    std::vector<int64_t> cells;
    for (int64_t i = 0; i < ranges[axis].count; ++i)
      cells.push_back(ranges[axis].start + i * ranges[axis].step);
    x = gather(build, x, axis, cells);
  }
  return x;
}

Replacement simplify_gather(Rewriter& build, const Node& node) {
  const std::optional<Array> indices = build.value(node.inputs[1]);
  if (!indices) return std::nullopt;
  std::vector<int64_t> cells = indices->to_integers();
  if (indices->shape().size() == 1 && std::ranges::none_of(cells, is_negative)) return std::nullopt;

  const int64_t axis = node.as<Gather>()->axis;
  const int64_t size = build.shape(node.inputs[0])[axis];
  for (int64_t& cell : cells) cell += cell < 0 ? size : 0;
  const TensorId gathered = cells.size() == 1 ? build.slice(node.inputs[0], axis, cells[0], cells[0] + 1)
                                              : gather(build, node.inputs[0], axis, cells);
  return build.reshape(gathered, build.shape(node.output));
}

}  // namespace

Rule simplify_indexing(std::vector<PadMode> modes) {
  return [modes = std::move(modes)](Rewriter& build, const Node& node) -> Replacement {
    if (node.as<Pad>()) return simplify_pad(build, node, modes);
    if (node.as<Slice>()) return simplify_slice(build, node);
    if (node.as<Gather>()) return simplify_gather(build, node);
    return std::nullopt;
  };
}

}  // namespace qport::rewrites
