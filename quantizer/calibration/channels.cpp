#include "quantizer/calibration/channels.h"

#include <algorithm>

#include "quantizer/calibration/channel_axes.h"
#include "runtime/reference/reference.h"

namespace qport::quantizer {
namespace {

bool works_channel_by_channel(const Node& node, size_t operand) {
  return is_layer(node.op) ? operand == kResidual : facts_of(node.op).flow != Flow::Mixed;
}

// Calls visit(index along the axis, value) for each element.
template <class Value, class Visitor>
void for_each_in_channel(std::span<Value> values, const Shape& shape, int64_t axis, const Visitor& visit) {
  const AxisSplit split = split_at(shape, axis);
  for (int64_t run = 0; run < split.outer * split.size; ++run) {
    const int64_t channel = run % split.size;
    for (Value& value : values.subspan(run * split.inner, split.inner)) visit(channel, value);
  }
}

}  // namespace

Channels::Channels(const Graph& graph) : axes_(find_channel_axes(graph)), first_{0} {
  for (TensorId id = 0; id < graph.tensors.size(); ++id) {
    const bool is_activation = graph.type(id).dtype == DataType::F32 && graph.constant(id) == nullptr;
    if (!is_activation) axes_[id].reset();
    const std::optional<int64_t> channel_axis = axes_[id];
    const int64_t channels = channel_axis ? graph.shape(id)[*channel_axis] : 1;
    first_.push_back(first_.back() + (is_activation ? channels : 0));
  }
  for (const Node& node : graph.nodes) links_.push_back(trace_links(graph, node));
}

std::vector<std::vector<ChannelLink>> Channels::trace_links(const Graph& graph, const Node& node) const {
  if (only_moves_data(node.op)) return trace_movement(graph, node);
  std::vector<std::vector<ChannelLink>> links(node.inputs.size());
  for (size_t operand = 0; operand < links.size(); ++operand) {
    const TensorId input = node.inputs[operand];
    const bool aligned = axis(input) && axis(input) == axis(node.output) &&
                         count(input) == count(node.output) &&
                         graph.type(input).rank() == graph.type(node.output).rank();
    if (!aligned || !works_channel_by_channel(node, operand)) continue;
    for (int64_t c = 0; c < count(input); ++c) links[operand].push_back({id(input, c), id(node.output, c)});
  }
  return links;
}

// Runs the operator on tags that name each element's channel, and sees where the tags arrive.
std::vector<std::vector<ChannelLink>> Channels::trace_movement(const Graph& graph, const Node& node) const {
  struct Source {
    size_t operand;
    ChannelId channel;
  };
  std::vector<std::vector<ChannelLink>> links(node.inputs.size());
  const std::optional<int64_t> result_axis = axis(node.output);
  if (!result_axis) return links;

  std::vector<std::optional<Source>> sources(1);  // by tag; zero-filled padding has no source
  std::vector<Array> tagged;
  for (size_t operand = 0; operand < links.size(); ++operand) {
    const TensorId input = node.inputs[operand];
    if (graph.constant(input) != nullptr && graph.type(input).dtype != DataType::F32) {
      tagged.push_back(*graph.constant(input));  // indices
      continue;
    }
    Array& tags = tagged.emplace_back(TensorType{DataType::I32, graph.shape(input)});
    if (tags.elements() == 0 || graph.constant(input) != nullptr) continue;  // no source, like padding
    const std::optional<int64_t> input_axis = axis(input);
    if (!input_axis) return links;
    for_each_in_channel(
        tags.mutable_values<int32_t>(), tags.shape(), *input_axis,
        [&](int64_t c, int32_t& tag) { tag = static_cast<int32_t>(std::ssize(sources) + c); });
    for (const ChannelId channel : of(input)) sources.emplace_back(Source{operand, channel});
  }
  Operator op = node.op;
  if (auto* pad = std::get_if<Pad>(&op)) pad->value = 0;
  const Array moved = reference::evaluate(op, tagged, {DataType::I32, graph.shape(node.output)});

  std::vector<int32_t> arrived(count(node.output));
  bool mixed = false;
  for_each_in_channel(moved.values<int32_t>(), moved.shape(), *result_axis, [&](int64_t c, int32_t tag) {
    if (!sources[tag]) return;
    mixed |= sources[arrived[c]].has_value() && arrived[c] != tag;
    arrived[c] = tag;
  });
  for (int64_t c = 0; c < std::ssize(arrived) && !mixed; ++c) {
    if (const std::optional<Source>& source = sources[arrived[c]]) {
      links[source->operand].push_back({source->channel, id(node.output, c)});
    }
  }
  return links;
}

const Array* channel_factors(const Graph& graph, const Node& node) {
  const auto* binary = node.as<Binary>();
  if (binary == nullptr || binary->kind != BinaryKind::Mul || !binary->activation.is_identity())
    return nullptr;
  const Array* factors = graph.constant(node.inputs[1]);
  const bool is_line = factors != nullptr && factors->dtype() == DataType::F32 && factors->elements() > 1 &&
                       std::ranges::count(factors->shape(), factors->elements()) == 1;
  return is_line ? factors : nullptr;
}

FilterShape::FilterShape(const Graph& graph, const Node& layer) : groups(layer_groups(layer.op)) {
  const AxisSplit split = split_at(graph.shape(layer.inputs[kFilter]), 1);
  outputs = split.outer;
  group_inputs = split.size;
  taps = split.inner;
}

}  // namespace qport::quantizer
