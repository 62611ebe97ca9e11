#include "passes/projections.h"

#include <algorithm>

#include "ir/geometry.h"
#include "runtime/reference/reference.h"

namespace qport::passes {
namespace {

Array rearranged_tags(const Graph& graph, const Node& node, const Array& tags) {
  std::vector operands = {tags};
  if (node.inputs.size() > 1) operands.push_back(*graph.constant(node.inputs[1]));
  return reference::evaluate(node.op, operands, {DataType::I32, graph.shape(node.output)});
}

std::vector<bool> tags_present(const Array& tags, int64_t count) {
  std::vector<bool> present(count);
  for (const int32_t tag : tags.values<int32_t>()) present[tag] = true;
  return present;
}

// The old constants may be shared with other layers.
void set_weights(Graph& graph, Node& layer, Array filter, Array bias) {
  const auto set = [&](LayerInput operand, Array value) {
    layer.inputs[operand] = graph.add_constant(std::move(value), graph.tensors[layer.inputs[operand]].name);
  };
  set(kFilter, std::move(filter));
  set(kBias, std::move(bias));
}

}  // namespace

bool only_rearranges(const Graph& graph, const Node& node) {
  if (node.as<Gather>() != nullptr) return graph.constant(node.inputs[1]) != nullptr;
  return facts_of(node.op).flow == Flow::Moved && node.inputs.size() == 1 && node.as<Pad>() == nullptr;
}

Trace trace_tags(const Graph& graph, const Uses& uses, TensorId first, Array tags) {
  Trace trace;
  trace.tags.emplace(first, std::move(tags));
  for (std::vector waiting = {first}; !waiting.empty();) {
    const TensorId id = waiting.back();
    waiting.pop_back();
    trace.reaches_an_output |= uses.is_output(id);
    for (const size_t index : uses.consumers(id)) {
      const Node& node = graph.nodes[index];
      if (only_rearranges(graph, node)) {
        trace.tags.emplace(node.output, rearranged_tags(graph, node, trace.tags.at(id)));
        waiting.push_back(node.output);
        continue;
      }
      for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
        if (node.inputs[operand] == id) trace.readers.emplace(index, operand);
      }
    }
  }
  return trace;
}

Array tags_along(const Shape& shape, int64_t axis) {
  Array tags({DataType::I32, shape});
  const AxisSplit split = split_at(shape, axis);
  int32_t* next = tags.mutable_values<int32_t>().data();
  for (int64_t run = 0; run < split.outer * split.size; ++run)
    next = std::fill_n(next, split.inner, static_cast<int32_t>(run % split.size));
  return tags;
}

std::optional<Array> without_axis(const Array& tags, int64_t axis) {
  const AxisSplit split = split_at(tags.shape(), axis);
  Shape shape = tags.shape();
  shape.erase(shape.begin() + axis);
  Array rest({DataType::I32, shape});
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    const int32_t* first = tags.values<int32_t>().data() + outer * split.size * split.inner;
    if (!std::equal(first + split.inner, first + split.size * split.inner, first)) return std::nullopt;
    std::copy_n(first, split.inner, rest.mutable_values<int32_t>().data() + outer * split.inner);
  }
  return rest;
}

std::optional<Projection> projection_of(const Graph& graph, const Uses& uses, Operand operand) {
  const auto tensor_of = [&](Operand reader) { return graph.nodes[reader.first].inputs[reader.second]; };
  std::optional<size_t> index = uses.producer(tensor_of(operand));
  while (index && only_rearranges(graph, graph.nodes[*index]))
    index = uses.producer(graph.nodes[*index].inputs[0]);
  if (!index || graph.type(tensor_of(operand)).elements() == 0) return std::nullopt;
  const Node& layer = graph.nodes[*index];
  if (!has_plain_weights(graph, layer) || layer.has_residual() || !activation_of(layer.op)->is_identity())
    return std::nullopt;

  const Shape& shape = graph.shape(layer.output);
  const int64_t axis = layer_channel_axis(layer.op, shape.size());
  const Trace trace = trace_tags(graph, uses, layer.output, tags_along(shape, axis));
  const Array& channels = trace.tags.at(tensor_of(operand));
  const std::vector<bool> ours = tags_present(channels, shape[axis]);
  const auto holds_ours = [&](TensorId id) {
    return std::ranges::any_of(trace.tags.at(id).values<int32_t>(), [&](int32_t tag) { return ours[tag]; });
  };
  const auto intrudes = [&](Operand reader) { return reader != operand && holds_ours(tensor_of(reader)); };
  if (trace.reaches_an_output || std::ranges::any_of(trace.readers, intrudes)) return std::nullopt;
  Projection projection = {*index, channels};
  for (const auto& [id, tags] : trace.tags) {
    if (id != layer.output && holds_ours(id)) projection.tensors.push_back(id);
  }
  return projection;
}

bool has_plain_weights(const Graph& graph, const Node& layer) {
  if (!is_layer(layer.op)) return false;
  const TensorType& filter = graph.type(layer.inputs[kFilter]);
  return filter.dtype == DataType::F32 && filter.layout.plain() && filter.elements() > 0 &&
         graph.type(layer.inputs[kBias]).rank() == 1;
}

bool reads_no_padding(const Graph& graph, const Node& layer) {
  const ConvBias* conv = layer.as<ConvBias>();
  if (conv == nullptr) return layer.as<Dense>() != nullptr;
  if (conv->window.pad_rule == PadRule::Explicit) return conv->window.pads == Pads{};
  return spatial_size(graph.shape(layer.inputs[kFilter])) == Size2{};
}

void map_result(Graph& graph, Node& layer, const ChannelMap& map) {
  Array filter = *graph.constant(layer.inputs[kFilter]);
  Array bias = *graph.constant(layer.inputs[kBias]);
  const std::span<float> weights = filter.mutable_values<float>();
  const std::span<float> biases = bias.mutable_values<float>();
  const size_t length = weights.size() / biases.size();
  for (size_t c = 0; c < biases.size(); ++c) {
    for (float& weight : weights.subspan(c * length, length)) weight *= map.gains[c];
    biases[c] = (biases[c] - map.offsets[c]) * map.gains[c];
  }
  set_weights(graph, layer, std::move(filter), std::move(bias));
}

void map_source(Graph& graph, Node& layer, const ChannelMap& map) {
  Array filter = *graph.constant(layer.inputs[kFilter]);
  Array bias = *graph.constant(layer.inputs[kBias]);
  const AxisSplit split = split_at(filter.shape(), 1);
  const std::span<float> biases = bias.mutable_values<float>();
  float* weight = filter.mutable_values<float>().data();
  for (int64_t output = 0; output < split.outer; ++output) {
    const int64_t first = output / (split.outer / layer_groups(layer.op)) * split.size;
    double total = biases[output];
    for (int64_t i = 0; i < split.size * split.inner; ++i, ++weight) {
      const int64_t c = first + i / split.inner;
      total += double{*weight} * map.offsets[c];
      *weight /= map.gains[c];
    }
    biases[output] = static_cast<float>(total);
  }
  set_weights(graph, layer, std::move(filter), std::move(bias));
}

}  // namespace qport::passes
