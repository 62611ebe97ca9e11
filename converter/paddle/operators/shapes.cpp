// Operators that reshape, join, repeat and pad.
#include <algorithm>
#include <array>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

Results reshape(Call& call) {
  if (const lower::OptionalId sizes = call.computed_sizes("ShapeTensor Shape"))
    return {lower::reshape_to(call.build, call.input(), *sizes)};
  return {call.build.add(Reshape{call.integers("ShapeTensor Shape shape")}, {call.input()})};
}

Results flatten(Call& call) { return {lower::flatten(call.build, call.input(), call.integer("axis", 1))}; }

Results flatten_range(Call& call) {
  const TensorId x = call.input();
  if (call.build.rank(x) == 0) return {call.build.reshape(x, {1})};
  return {
      lower::merge_axes(call.build, x, call.axis_of(x, "start_axis", 1), call.axis_of(x, "stop_axis", 1))};
}

Results squeeze(Call& call) {
  const TensorId x = call.input();
  std::vector<int64_t> axes = call.integers("axes axis");
  if (axes.empty() || call.build.rank(x) == 0) return {lower::squeeze(call.build, x, {})};
  // Paddle passes over an axis that is longer than 1.
  std::erase_if(axes, [&](int64_t axis) { return call.build.size(x, axis) != 1; });
  return {axes.empty() ? x : lower::squeeze(call.build, x, axes)};
}

Results unsqueeze(Call& call) {
  TensorId x = call.input();
  // Each axis counts in the result of inserting those before it.
  for (const int64_t axis : call.integers("AxesTensorList AxesTensor axes axis")) {
    x = lower::unsqueeze(call.build, x, {axis});
  }
  return {x};
}

Results transpose(Call& call) {
  const TensorId x = call.input();
  std::vector<int64_t> order = call.integers("axis perm");
  for (int64_t& axis : order) axis = normalize_axis(axis, call.build.rank(x));
  return {call.build.transpose(x, order)};
}

Results concat(Call& call) {
  const std::vector<TensorId> parts = call.inputs();
  return {call.build.add(Concat{call.axis_of(parts.front(), "AxisTensor axis", 0)}, parts)};
}

Results stack(Call& call) {
  std::vector<TensorId> parts = call.inputs();
  for (TensorId& part : parts) part = lower::unsqueeze(call.build, part, {call.integer("axis", 0)});
  return {call.build.add(Concat{call.axis_of(parts.front(), "axis", 0)}, parts)};
}

Results tile(Call& call) {
  Importer& build = call.build;
  TensorId x = call.input();
  std::vector<int64_t> repeats = call.integers(
      "RepeatTimes repeat_times_tensor repeat_times ExpandTimes expand_times_tensor expand_times");
  // The shorter of the shape and the repeats is filled with ones in front.
  while (build.rank(x) < std::ssize(repeats)) x = lower::unsqueeze(build, x, {0});
  repeats.insert(repeats.begin(), build.rank(x) - repeats.size(), 1);
  return {build.add(Tile{repeats}, {x})};
}

Results expand(Call& call) {
  constexpr int64_t kKeep = -1;
  Shape shape = call.integers("Shape expand_shapes_tensor shape");
  std::ranges::replace(shape, kKeep, 1);
  return {lower::expand(call.build, call.input(), shape)};
}

Results expand_as(Call& call) {
  const lower::OptionalId model = call.optional_input("Y");
  return {lower::expand(call.build, call.input(),
                        model ? call.build.shape(*model) : call.integers("target_shape"))};
}

Pad pad_without_sizes(Call& call, int64_t rank) {
  Pad pad{Shape(rank, 0), Shape(rank, 0), PadMode::Constant, call.real("pad_value value", 0)};
  const std::string mode = call.word("mode", "constant");
  if (mode == "reflect") {
    pad.mode = PadMode::Reflect;
  } else if (mode == "replicate" || mode == "edge") {
    pad.mode = PadMode::Edge;
  } else if (mode == "circular") {
    pad.mode = PadMode::Wrap;
  } else {
    require(mode == "constant", "the mode '{}' is not supported", mode);
  }
  return pad;
}

// 'paddings' has a pair of values, before and after, for each of these axes.
Pad pad_of_axes(Call& call, int64_t rank, const std::vector<int64_t>& axes) {
  const std::vector<int64_t> sizes = call.integers("Paddings paddings");
  require(sizes.size() == 2 * axes.size(), "'paddings' has {} values where {} are expected", sizes.size(),
          2 * axes.size());
  Pad pad = pad_without_sizes(call, rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], rank);
    pad.before[axis] = sizes[2 * i];
    pad.after[axis] = sizes[2 * i + 1];
  }
  return pad;
}

Results pad(Call& call) {
  const TensorId x = call.input();
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < call.build.rank(x); ++axis) axes.push_back(axis);
  return {call.build.add(pad_of_axes(call, call.build.rank(x), axes), {x})};
}

Results pad2d(Call& call) {
  return {in_nchw(call, call.input(), [&](TensorId x) {
    return call.build.add(pad_of_axes(call, 4, {2, 3}), {x});
  })};
}

Results pad3d(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input();
  const int64_t depth = call.channels_last() ? 1 : 2;
  Pad op = pad_of_axes(call, build.rank(x), {depth + 2, depth + 1, depth});
  if (build.size(x, depth) != 1 || op.before[depth] != 0 || op.after[depth] != 0) return {build.add(op, {x})};
  // Paddle pads an image as a volume of depth 1. As an image again, the padding can fold into a convolution.
  op.before.erase(op.before.begin() + depth);
  op.after.erase(op.after.begin() + depth);
  return {lower::unsqueeze(build, build.add(op, {lower::squeeze(build, x, {depth})}), {depth})};
}

constexpr auto kShapeRules = std::to_array<OperatorRule>({
    {"concat", "X AxisTensor", concat},
    {"expand_as_v2", "X Y", expand_as, "expand_as"},
    {"expand_v2", "X Shape", expand, "expand"},
    {"flatten flatten2", "", flatten},
    {"flatten_contiguous_range", "X", flatten_range, "flatten"},
    {"pad", "X pad_value", pad},
    {"pad2d", "", pad2d},
    {"pad3d", "X Paddings", pad3d},
    {"reshape reshape2", "X Shape", reshape},
    {"squeeze squeeze2", "X axes", squeeze},
    {"stack", "X", stack, "", "Y"},
    {"tile expand", "X RepeatTimes", tile},
    {"transpose transpose2", "X", transpose},
    {"unsqueeze unsqueeze2", "X AxesTensor", unsqueeze},
});

}  // namespace

std::span<const OperatorRule> shape_rules() { return kShapeRules; }

}  // namespace qport::paddle
