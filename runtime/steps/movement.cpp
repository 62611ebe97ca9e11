// Operators that only move elements. Most become a view; the rest become one strided copy.
#include <algorithm>

#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

// Splitting axes never moves an element.
View split(const View& view, const Shape& shape) { return view.codes().reshaped(shape).value(); }

// The first operand with one encoding for all of it, so that its elements can change channel.
View with_one_encoding(Planner& planner, const Node& node) {
  const View source = planner.view(node.inputs[0]);
  return source.type.quant.per_channel() ? as_floats(planner, source) : source;
}

// Has `fill` write codes of the given encoding, and makes the node's result of them.
template <class Fill>
View rearranged(Planner& planner, const Node& node, TensorType encoding, const AxisOrder& order,
                const Fill& fill) {
  encoding.shape = planner.graph().shape(node.output);
  const bool final = same_meaning(encoding, planner.graph().type(node.output));
  const View target = final ? planner.result(node.output, order) : planner.allocate(encoding, order);
  fill(target);
  return deliver(planner, target, node.output);
}

// QS32 constants can be moved, but only the reference converts them.
bool can_move(const Graph& graph, const Node& node) {
  return std::ranges::none_of(node.inputs,
                              [&](TensorId id) { return graph.type(id).dtype == DataType::QS32; });
}

// The channels of a feature map as [N, C, H, block, W, block].
View cells_in_channels(const View& deep, int64_t block, bool channels_first) {
  const Shape& shape = deep.shape();
  const int64_t channels = shape[1] / (block * block);
  return channels_first ? split(deep, {shape[0], channels, block, block, shape[2], shape[3]})
                              .transposed({0, 1, 4, 2, 5, 3})
                        : split(deep, {shape[0], block, block, channels, shape[2], shape[3]})
                              .transposed({0, 3, 4, 1, 5, 2});
}

// Whether nothing is cropped, and each border is a constant or one run of codes that the result already has.
bool has_simple_borders(const Pad& op, const Quantization& result, const Shape& shape) {
  if (op.mode != PadMode::Constant && result.per_channel() &&
      op.before[result.axis] + op.after[result.axis] != 0)
    return false;
  const bool repeats = op.mode == PadMode::Reflect || op.mode == PadMode::Wrap;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [least, most] = std::minmax(op.before[axis], op.after[axis]);
    if (least < 0 || (repeats && most >= shape[axis])) return false;
  }
  return true;
}

SliceRange border_source(PadMode mode, int64_t size, int64_t count, bool after) {
  if (mode == PadMode::Edge) return {after ? size - 1 : 0, count, 0};
  if (mode == PadMode::Reflect) return {after ? size - 2 : count, count, -1};
  return {after ? 0 : size - count, count, 1};
}

}  // namespace

std::optional<View> plan_operator(Planner& planner, const Node& node, const Reshape& /*op*/) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  const Shape& shape = planner.graph().shape(node.output);
  View source = planner.view(node.inputs[0]);
  if (!source.codes().reshaped(shape)) source = dense(planner, source, plain_order(source.type.rank()));
  if (!source.reshaped(shape))
    source = dense(planner, as_floats(planner, source), plain_order(source.type.rank()));
  return deliver(planner, source.reshaped(shape).value(), node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Transpose& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  return deliver(planner, planner.view(node.inputs[0]).transposed(op.order), node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Slice& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  View view = planner.view(node.inputs[0]);
  const std::vector<SliceRange> ranges = resolve_slice(op, view.shape());
  for (int64_t axis = 0; axis < std::ssize(ranges); ++axis) view = view.sliced(axis, ranges[axis]);
  return deliver(planner, view, node.output);
}

void join_concatenations_in_place(Planner& planner) {
  const Graph& graph = planner.graph();
  for (const Node& node : graph.nodes) {
    if (node.as<Concat>() == nullptr || node.as<Concat>()->axis != 1 || graph.type(node.output).rank() != 4)
      continue;
    int64_t channel = 0;
    for (const TensorId part : node.inputs) {
      planner.place_in_concatenation(part, node.output, channel);
      channel += graph.shape(part)[1];
    }
  }
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Concat& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  const View first = planner.view(node.inputs[0]);
  const View whole = planner.result(node.output, first.type.rank() == 4 ? channels_last() : first.order());
  int64_t start = 0;
  for (const TensorId input : node.inputs) {
    const View part = planner.view(input);
    const View place = whole.sliced(op.axis, {start, part.shape()[op.axis], 1});
    if (part.address != place.address || part.pitches != place.pitches) assign(planner, part, place);
    start += part.shape()[op.axis];
  }
  return whole;
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Pad& op) {
  const Graph& graph = planner.graph();
  if (!on_real_values(graph, node) ||
      !has_simple_borders(op, graph.type(node.output).quant, graph.shape(node.inputs[0])))
    return std::nullopt;
  const bool constant = op.mode == PadMode::Constant;
  const View source = planner.view(node.inputs[0]);
  const View whole = planner.result(node.output, source.order());
  const bool keeps_codes =
      source.type.quantized() && !source.type.quant.per_channel() && same_encoding(source.type, whole.type);
  const Array value = Array::scalar(op.value);
  const View fill =
      planner.constant(keeps_codes ? quantize(value, source.type.dtype, source.type.quant) : value);

  // The part of the result that is unpadded along the first so many axes.
  const auto core = [&](int64_t axes) {
    View part = whole;
    for (int64_t axis = 0; axis < axes; ++axis)
      part = part.sliced(axis, {op.before[axis], source.shape()[axis], 1});
    return part;
  };
  const int64_t rank = std::ssize(source.shape());

  assign(planner, source, core(rank));
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const View filled = core(axis + 1);
    const int64_t size = source.shape()[axis];
    for (const bool after : {false, true}) {
      const int64_t count = after ? op.after[axis] : op.before[axis];
      if (count == 0) continue;
      const View border = core(axis).sliced(axis, {after ? op.before[axis] + size : 0, count, 1});
      assign(planner,
             constant ? fill.broadcast(border.shape())
                      : filled.sliced(axis, border_source(op.mode, size, count, after)),
             border);
    }
  }
  return whole;
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Tile& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  const View source = with_one_encoding(planner, node);
  Shape once;
  Shape repeated;
  for (size_t axis = 0; axis < op.repeats.size(); ++axis) {
    once.insert(once.end(), {1, source.shape()[axis]});
    repeated.insert(repeated.end(), {op.repeats[axis], source.shape()[axis]});
  }
  return rearranged(planner, node, source.type, source.order(), [&](const View& target) {
    copy(planner, split(source, once).broadcast(repeated), split(target, repeated));
  });
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const DepthToSpace& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  const View source = with_one_encoding(planner, node);
  const View cells = cells_in_channels(source, op.block, op.channels_first);
  return rearranged(planner, node, source.type, channels_last(),
                    [&](const View& target) { copy(planner, cells, split(target, cells.shape())); });
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const SpaceToDepth& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  const View source = with_one_encoding(planner, node);
  return rearranged(planner, node, source.type, channels_last(), [&](const View& target) {
    const View cells = cells_in_channels(target, op.block, false);
    copy(planner, split(source, cells.shape()), cells);
  });
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const ChannelShuffle& op) {
  if (!can_move(planner.graph(), node)) return std::nullopt;
  const View source = planner.view(node.inputs[0]);
  const int64_t group_size = source.shape()[1] / op.groups;
  TensorType shuffled = source.type;
  if (shuffled.quant.axis == 1) {
    std::vector<int64_t> channels(source.shape()[1]);
    for (int64_t c = 0; c < std::ssize(channels); ++c)
      channels[c] = c % op.groups * group_size + c / op.groups;
    shuffled.quant = select_channels(shuffled.quant, channels);
  }
  Shape grouped = source.shape();
  grouped[1] = group_size;
  grouped.insert(grouped.begin() + 1, op.groups);
  AxisOrder swap = plain_order(grouped.size());
  std::swap(swap[1], swap[2]);
  const View turned = split(source, grouped).transposed(swap);
  return rearranged(planner, node, shuffled, source.order(),
                    [&](const View& target) { copy(planner, turned, split(target, turned.shape())); });
}

}  // namespace qport::runtime
