// Operators that pick parts of a tensor.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "converter/paddle/operators.h"
#include "support/limits.h"

namespace qport::paddle {
namespace {

constexpr int64_t kPastTheEnd = std::numeric_limits<int32_t>::max();
constexpr int64_t kBeforeTheStart = -kPastTheEnd;
constexpr std::string_view kDroppedAxes = "decrease_axis decrease_axes";

Slice describe_slice(Call& call, int64_t rank) {
  Slice slice{call.integers("axes"), call.integers("StartsTensor StartsTensorList starts"),
              call.integers("EndsTensor EndsTensorList ends"),
              call.integers("StridesTensor StridesTensorList StepsTensorList strides steps")};
  const size_t count = slice.axes.size();
  if (slice.steps.empty()) slice.steps.assign(count, 1);
  require(slice.starts.size() == count && slice.ends.size() == count && slice.steps.size() == count,
          "it does not have one start, end and step for each of its {} axes", count);
  const std::vector<int64_t> dropped = call.integers(kDroppedAxes);
  for (size_t i = 0; i < count; ++i) {
    // Paddle writes x[-1] as -1:0, and Paddle 2 writes x[::-1] with an end of -1.
    const bool is_index = std::ranges::find(dropped, slice.axes[i]) != dropped.end();
    if (is_index && slice.starts[i] == -1 && slice.steps[i] > 0) slice.ends[i] = kPastTheEnd;
    if (slice.steps[i] < 0 && slice.ends[i] == -1) slice.ends[i] = kBeforeTheStart;
    slice.axes[i] = normalize_axis(slice.axes[i], rank);
  }
  return slice;
}

TensorId slice_of(Call& call, TensorId x) {
  const TensorId part = call.build.add(describe_slice(call, call.build.rank(x)), {x});
  const std::vector<int64_t> dropped = call.integers(kDroppedAxes);
  return dropped.empty() ? part : lower::squeeze(call.build, part, dropped);
}

Results slice(Call& call) { return {slice_of(call, call.input("Input"))}; }

// 0, 1, 2, ... in that shape.
TensorId positions(Call& call, const Shape& shape, int64_t first = 0) {
  Array numbers(TensorType{DataType::I64, shape});
  std::ranges::generate(numbers.mutable_values<int64_t>(), [next = first]() mutable { return next++; });
  return call.build.constant(std::move(numbers));
}

// x[slice] = value, as a Gather from x and the value laid end to end.
Results set_value(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input("Input");
  const TensorType type = build.type(x);
  build.require_room_for({DataType::I64, type.shape});
  lower::OptionalId value = call.optional_input("ValueTensor");
  if (!value) {
    const std::vector<double> numbers =
        call.numbers("values fp32_values int32_values int64_values bool_values");
    value = call.constant(type.dtype, numbers.size() == 1 ? Shape{} : call.integers("shape"), numbers);
  }
  require(call.integers("none_axes").empty(), "an index of None ('none_axes') is not supported");

  const TensorId unchanged = positions(call, type.shape);
  const TensorId targets = slice_of(call, unchanged);
  const TensorId sources =
      lower::expand(build, positions(call, build.shape(*value), type.elements()), build.shape(targets));
  const std::vector<int64_t> target_list = build.known_integers(targets, "the slice");
  const std::vector<int64_t> source_list = build.known_integers(sources, "the value's shape");
  require(target_list.size() == source_list.size(), "the value {} does not fit the slice {}",
          build.shape_text(*value), build.shape_text(targets));
  std::vector<int64_t> indices = build.known_integers(unchanged, "the shape");
  for (size_t i = 0; i < target_list.size(); ++i) indices[target_list[i]] = source_list[i];

  const Shape flat = {Reshape::kRemaining};
  const TensorId both = build.add(
      Concat{0}, {build.reshape(x, flat), build.reshape(lower::cast(build, *value, type.dtype), flat)});
  return {
      build.add(Gather{0}, {both, build.constant(Array::integers({DataType::I64, type.shape}, indices))})};
}

void require_few_parts(int64_t parts) {
  require(parts > 0 && parts <= int64_t{kMaxNodes}, "it has {} parts, but must have 1 to {}", parts,
          kMaxNodes);
}

Results split(Call& call) {
  constexpr int64_t kRemainder = -1;
  const TensorId x = call.input();
  const int64_t axis = call.axis_of(x, "AxisTensor axis", 0);
  const int64_t length = call.build.size(x, axis);
  std::vector<int64_t> sizes = call.integers("SectionsTensorList sections");
  if (sizes.empty()) {
    const int64_t parts = call.integer("num", 0);
    require_few_parts(parts);
    sizes.assign(parts, length / parts);
  } else if (const auto open = std::ranges::find(sizes, kRemainder); open != sizes.end()) {
    *open = length - (std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) - kRemainder);
  }
  return lower::split(call.build, x, axis, sizes);
}

Results unstack(Call& call) {
  const TensorId x = call.input();
  const int64_t axis = call.axis_of(x, "axis", 0);
  const int64_t length = call.build.size(x, axis);
  require_few_parts(length);
  Results parts = lower::split(call.build, x, axis, Shape(length, 1));
  for (TensorId& part : parts) part = lower::squeeze(call.build, part, {axis});
  return parts;
}

Results gather(Call& call) {
  const TensorId x = call.input();
  TensorId indices = call.input("Index");
  if (call.build.rank(indices) == 2) indices = lower::squeeze(call.build, indices, {1});
  return {call.build.add(Gather{call.axis_of(x, "Axis axis dim", 0)}, {x, indices})};
}

Results flip(Call& call) {
  TensorId x = call.input();
  for (const int64_t axis : call.integers("axis")) {
    x = call.build.add(Slice{{normalize_axis(axis, call.build.rank(x))}, {-1}, {kBeforeTheStart}, {-1}}, {x});
  }
  return {x};
}

TensorId roll_axis(Importer& build, TensorId x, int64_t axis, int64_t shift) {
  const int64_t length = build.size(x, axis);
  if (length == 0 || shift % length == 0) return x;
  const int64_t cut = (length - shift % length) % length;
  return build.add(Concat{axis}, {build.slice(x, axis, cut, length), build.slice(x, axis, 0, cut)});
}

Results roll(Call& call) {
  Importer& build = call.build;
  TensorId x = call.input();
  const std::vector<int64_t> shifts = call.integers("ShiftsTensor shifts");
  const std::vector<int64_t> axes = call.integers("axis");
  require(shifts.size() == std::max<size_t>(axes.size(), 1), "it does not have one shift for each axis");
  if (axes.empty()) {
    const TensorId flat = roll_axis(build, build.reshape(x, {Reshape::kRemaining}), 0, shifts.front());
    return {build.reshape(flat, build.shape(x))};
  }
  for (size_t i = 0; i < axes.size(); ++i)
    x = roll_axis(build, x, normalize_axis(axes[i], build.rank(x)), shifts[i]);
  return {x};
}

Results gather_nd(Call& call) { return {lower::gather_nd(call.build, call.input(), call.input("Index"))}; }

Results take_along_axis(Call& call) {
  return {lower::gather_elements(call.build, call.input("Input"), call.input("Index"),
                                 call.integer("Axis axis", 0))};
}

Results top_k(Call& call) {
  const TensorId x = call.input();
  const TopK op{call.axis_of(x, "axis", -1), call.integer("K k", 1), call.flag("largest", true)};
  const lower::Ranking best = lower::top_k(call.build, op, x);
  return {best.values, best.indices};
}

constexpr auto kIndexingRules = std::to_array<OperatorRule>({
    {"flip", "X", flip},
    {"gather index_select", "X Index Axis", gather},
    {"gather_nd", "X Index", gather_nd},
    {"roll", "X ShiftsTensor", roll},
    {"set_value", "Input starts ends steps", set_value},
    {"set_value_with_tensor", "Input ValueTensor starts ends steps", set_value},
    {"slice strided_slice", "Input StartsTensor EndsTensor StridesTensor", slice},
    {"split", "X sections AxisTensor", split},
    {"split_with_num", "X AxisTensor", split},
    {"take_along_axis", "Input Index", take_along_axis, "", "Result"},
    {"top_k_v2 top_k", "X K", top_k, "topk", "Out Indices"},
    {"unbind", "X", unstack},
    {"unstack", "X", unstack, "", "Y"},
});

}  // namespace

std::span<const OperatorRule> indexing_rules() { return kIndexingRules; }

}  // namespace qport::paddle
