// Operators that move data, and those that work out shapes.
#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "converter/common/lowerings.h"
#include "exporters/common/axes.h"
#include "exporters/litert/reader/call.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

constexpr int64_t kPastTheEnd = std::numeric_limits<int32_t>::max();

// Old files have the shape only as an option, where [0] stands for a scalar.
Value reshape(Call& call) {
  const Value x = call.value(0);
  if (call.has(1) && call.rank(1) == 1) return call.values.reshaped(x, call.integers(1));
  const std::vector<int32_t> sizes = call.options<schema::ReshapeOptions>().shape;
  return call.values.reshaped(x, sizes == std::vector{0} ? Shape{} : Shape(sizes.begin(), sizes.end()));
}

Value squeeze(Call& call) {
  const std::vector<int32_t> axes = call.options<schema::SqueezeOptions>().axes;
  return {lower::squeeze(call.build, call.plain(0), {axes.begin(), axes.end()})};
}

Value concatenate(Call& call) {
  const auto options = call.options<schema::ConcatenationOptions>();
  std::vector<size_t> positions(call.count());
  std::iota(positions.begin(), positions.end(), 0);
  const Value joined = call.across(Concat{normalize_axis(options.axis, call.rank(0))}, positions);
  const Function clamp = clamp_for(options.activation);
  return clamp.is_identity() ? joined : call.step(Unary{clamp}, {joined});
}

Value pack(Call& call) {
  const int64_t axis = normalize_axis(call.options<schema::PackOptions>().axis, call.rank(0) + 1);
  std::vector<TensorId> parts;
  for (size_t position = 0; position < call.count(); ++position)
    parts.push_back(lower::unsqueeze(call.build, call.plain(position), {axis}));
  return {call.build.add(Concat{axis}, parts, call.result())};
}

std::vector<Value> split_equally(Call& call, size_t data, int64_t axis) {
  std::vector<Value> parts;
  for (const Slice& part : equal_parts(call.shape(data), axis, static_cast<int64_t>(call.result_count())))
    parts.push_back(call.step(part, {call.value(data)}));
  return parts;
}

std::vector<Value> unpack(Call& call) {
  const int64_t axis = call.options<schema::UnpackOptions>().axis;
  std::vector<Value> parts = split_equally(call, 0, axis);
  for (Value& part : parts) part = {lower::squeeze(call.build, call.values.arranged(part, false), {axis})};
  return parts;
}

// One size may be -1, for the rest.
std::vector<Value> split_by_sizes(Call& call) {
  const int64_t axis = normalize_axis(call.integer(2), call.rank(0));
  const int64_t whole = call.shape(0)[axis];
  const Shape sizes = call.integers(1);
  require(sizes.size() == call.result_count() &&
              std::ranges::all_of(sizes, [&](int64_t size) { return size >= -1 && size <= whole; }),
          "the sizes {} do not cut {} cells into {} parts", to_string(sizes), whole, call.result_count());
  const int64_t rest = whole - std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
  std::vector<Value> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    const int64_t end = start + (size == -1 ? rest : size);
    parts.push_back(call.step(Slice{{axis}, {start}, {end}, {1}}, {call.value(0)}));
    start = end;
  }
  require(start == whole, "the sizes {} do not add up to {}", to_string(sizes), whole);
  return parts;
}

// Entry i of the lists is one item of a NumPy index: a range, a single cell, a new axis or an ellipsis.
Value index_like_numpy(Call& call) {
  const auto options = call.options<schema::StridedSliceOptions>();
  const Shape begins = call.integers(1);
  const Shape ends = call.integers(2);
  const Shape steps = call.integers(3);
  const size_t count = begins.size();
  require(ends.size() == count && steps.size() == count && count <= kMaxRank,
          "its lists must have one length, of at most {}", kMaxRank);
  const auto marks = [](int32_t mask, size_t item) { return (mask >> item & 1) != 0; };
  const auto bounded = [](int64_t place) { return std::clamp(place, -kPastTheEnd, kPastTheEnd); };
  const auto rank = static_cast<int64_t>(call.rank(0));
  const int64_t named = std::popcount(~static_cast<uint32_t>(options.ellipsis_mask | options.new_axis_mask) &
                                      ((1U << count) - 1));

  Slice slice;
  std::vector<std::optional<int64_t>> kept;  // the input's axes, and none for a new one
  int64_t axis = 0;
  for (size_t item = 0; item < count; ++item) {
    if (marks(options.ellipsis_mask, item)) {
      for (int64_t skipped = named; skipped < rank; ++skipped) kept.emplace_back(axis++);
    } else if (marks(options.new_axis_mask, item)) {
      kept.emplace_back();
    } else {
      const bool single_cell = marks(options.shrink_mask, item);
      const int64_t step = single_cell ? 1 : steps[item];
      const int64_t begin = marks(options.begin_mask, item) ? (step > 0 ? 0 : -1) : bounded(begins[item]);
      int64_t end = bounded(ends[item]) + (options.ends_are_sizes ? begin : 0);
      if (marks(options.end_mask, item)) end = step > 0 ? kPastTheEnd : -kPastTheEnd;
      if (single_cell) end = begin == -1 ? kPastTheEnd : begin + 1;
      if (!single_cell) kept.emplace_back(axis);
      slice.axes.push_back(axis++);
      slice.starts.push_back(begin);
      slice.ends.push_back(end);
      slice.steps.push_back(step);
    }
  }
  require(axis <= rank, "it indexes {} axes of {}", axis, to_string(call.shape(0)));
  while (axis < rank) kept.emplace_back(axis++);

  const Value sliced = call.step(slice, {call.value(0)});
  const Shape sizes = call.values.shape_of(sliced);
  Shape shape;
  for (const std::optional<int64_t> source : kept) shape.push_back(source ? sizes[*source] : 1);
  return shape == sizes ? sliced : call.values.reshaped(sliced, shape);
}

Value slice_by_sizes(Call& call) {
  const Shape begins = call.integers(1);
  return call.across(sized_slice(call.shape(0), begins, call.integers(2)));
}

Value reverse(Call& call) {
  const Shape axes = distinct_axes(call.integers(1), call.rank(0));
  return call.across(
      Slice{axes, Shape(axes.size(), -1), Shape(axes.size(), -kPastTheEnd), Shape(axes.size(), -1)});
}

// A symmetric mirror repeats the edge, which the IR's Pad has no mode for.
Value mirror_symmetrically(Call& call, const Pad& pad) {
  Value x = call.value(0);
  for (int64_t axis = 0; axis < std::ssize(pad.before); ++axis) {
    const int64_t size = call.shape(0)[axis];
    require(std::max(pad.before[axis], pad.after[axis]) <= size,
            "it mirrors more than the {} cells of axis {}", size, axis);
    if (pad.before[axis] + pad.after[axis] == 0) continue;
    require(size <= kMaxWindowValue, "it mirrors an axis of {} cells, and the limit is {}", size,
            kMaxWindowValue);
    std::vector<int64_t> cells;
    for (int64_t i = -pad.before[axis]; i < size + pad.after[axis]; ++i)
      cells.push_back(i < 0 ? -i - 1 : std::min(i, 2 * size - 1 - i));
    x = call.values.gathered(x, axis, call.build.integers(cells));
  }
  return x;
}

Value pad(Call& call) {
  Pad op = pad_from_pairs(call.integers(1), call.rank(0));
  if (call.code() == Builtin::MIRROR_PAD) {
    if (call.options<schema::MirrorPadOptions>().symmetric != 0) return mirror_symmetrically(call, op);
    op.mode = PadMode::Reflect;
  }
  if (call.has(2)) op.value = call.real(2);
  return call.across(op);
}

Value gather(Call& call) {
  const auto options = call.options<schema::GatherOptions>();
  require(options.batch_dims == 0, "batch_dims is {}, but only 0 is supported", options.batch_dims);
  const Value data = call.value(0);
  return call.values.gathered(data, normalize_axis(options.axis, call.rank(0)), call.plain(1));
}

Value tile(Call& call) {
  require(call.integers(1).size() == call.rank(0), "it needs one multiple for each axis");
  return call.across(Tile{call.integers(1)});
}

// Older converters spell a dilated convolution with these two. The block's cells become items of the batch.
Value trade_space_and_batch(Call& call) {
  const Shape block = call.integers(1);
  require(call.rank(0) == 4 && block.size() == 2 && std::ranges::min(block) > 0 &&
              std::ranges::max(block) <= kMaxWindowValue,
          "only blocks of a height and a width, on a map of rank 4, are supported");
  const Pad margins = pad_from_pairs(call.integers(2), 2);
  const auto reordered = [&](Value x, const Shape& view, const AxisOrder& order, const Shape& result) {
    return call.values.reshaped(call.values.transposed(call.values.reshaped(x, view), order), result);
  };
  if (call.code() == Builtin::SPACE_TO_BATCH_ND) {
    const Value padded = call.step(
        Pad{{0, margins.before[0], margins.before[1], 0}, {0, margins.after[0], margins.after[1], 0}},
        {call.value(0)});
    const Shape map = call.values.shape_of(padded);
    const Size2 size = {map[1] / block[0], map[2] / block[1]};
    return reordered(padded, {map[0], size.height, block[0], size.width, block[1], map[3]},
                     {2, 4, 0, 1, 3, 5}, {Reshape::kRemaining, size.height, size.width, map[3]});
  }
  const Shape map = call.shape(0);
  const Size2 size = {map[1] * block[0], map[2] * block[1]};
  const Value whole =
      reordered(call.value(0), {block[0], block[1], Reshape::kRemaining, map[1], map[2], map[3]},
                {2, 3, 0, 4, 1, 5}, {Reshape::kRemaining, size.height, size.width, map[3]});
  return call.step(
      Slice{{1, 2}, margins.before, {size.height - margins.after[0], size.width - margins.after[1]}, {1, 1}},
      {whole});
}

Value move_blocks(Call& call) {
  const Operator op = call.code() == Builtin::DEPTH_TO_SPACE
                          ? Operator(DepthToSpace{call.options<schema::DepthToSpaceOptions>().block})
                          : SpaceToDepth{call.options<schema::SpaceToDepthOptions>().block};
  return {call.build.add(op, {call.feature_map(0)}), true};
}

Value spread(Call& call, size_t data, size_t sizes) {
  const Shape shape = call.integers(sizes);
  return {lower::expand(call.build, call.plain(data), shape)};
}

Value range(Call& call) {
  const std::vector<TensorId> limits = {call.plain(0), call.plain(1), call.plain(2)};
  return {lower::range(call.build, limits[0], limits[1], limits[2])};
}

}  // namespace

Translation movement_translation(Builtin code) {
  using enum Builtin;
  switch (code) {
    case RESHAPE: return single(reshape);
    case SQUEEZE: return single(squeeze);
    case EXPAND_DIMS:
      return single(
          [](Call& call) { return Value{lower::unsqueeze(call.build, call.plain(0), {call.integer(1)})}; });
    case TRANSPOSE:
      return single([](Call& call) { return call.values.transposed(call.value(0), call.integers(1)); });
    case CONCATENATION: return single(concatenate);
    case PACK: return single(pack);
    case UNPACK: return unpack;
    case SPLIT: return [](Call& call) { return split_equally(call, 1, call.integer(0)); };
    case SPLIT_V: return split_by_sizes;
    case SLICE: return single(slice_by_sizes);
    case STRIDED_SLICE: return single(index_like_numpy);
    case REVERSE_V2: return single(reverse);
    case PAD:
    case PADV2:
    case MIRROR_PAD: return single(pad);
    case GATHER: return single(gather);
    case TILE: return single(tile);
    case BROADCAST_TO: return single([](Call& call) { return spread(call, 0, 1); });
    case FILL: return single([](Call& call) { return spread(call, 1, 0); });
    case ZEROS_LIKE:
      return single(
          [](Call& call) { return Value{lower::filled(call.build, call.shape(0), Array::scalar(0))}; });
    case SPACE_TO_BATCH_ND:
    case BATCH_TO_SPACE_ND: return single(trade_space_and_batch);
    case DEPTH_TO_SPACE:
    case SPACE_TO_DEPTH: return single(move_blocks);
    case SHAPE:
      return single(
          [](Call& call) { return Value{lower::shape_of(call.build, call.plain(0), DataType::I32)}; });
    case RANGE: return single(range);
    default: return nullptr;
  }
}

}  // namespace qport::litert
