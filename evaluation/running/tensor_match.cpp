#include "evaluation/running/tensor_match.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "ir/builder.h"

namespace qport {
namespace {

bool is_comparable(const Tensor& tensor) {
  const TensorType& type = tensor.type;
  const bool real = type.dtype == DataType::F32 || type.quantized();
  return real && !tensor.value && !tensor.origin.name.empty() && type.layout.plain() && type.elements() > 0;
}

bool fits_source(const Tensor& tensor, Shape source) {
  const Origin& origin = tensor.origin;
  if (origin.is_unchanged()) return tensor.type.shape == source;
  if (origin.axis < 0 || origin.axis >= std::ssize(source)) return false;
  int64_t& channels = source[origin.axis];
  if (std::ranges::any_of(origin.channels,
                          [&](int64_t channel) { return channel < 0 || channel >= channels; }))
    return false;
  if (!origin.channels.empty()) channels = std::ssize(origin.channels);
  return tensor.type.shape == source && (origin.gains.empty() || std::ssize(origin.gains) == channels);
}

// Calls visit(first element here, first element in the source, count, gain, offset) for each run of one
// channel.
template <class Visitor>
void for_each_channel_run(const Shape& source_shape, const Origin& origin, Visitor visit) {
  const AxisSplit source = split_at(source_shape, origin.axis);
  const int64_t channels = origin.channels.empty() ? source.size : std::ssize(origin.channels);
  for (int64_t outer = 0; outer < source.outer; ++outer) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t source_channel = origin.channels.empty() ? channel : origin.channels[channel];
      visit((outer * channels + channel) * source.inner,
            (outer * source.size + source_channel) * source.inner, source.inner,
            origin.gains.empty() ? 1 : origin.gains[channel],
            origin.offsets.empty() ? 0 : origin.offsets[channel]);
    }
  }
}

}  // namespace

std::vector<TensorMatch> match_tensors(const Graph& reference, const Graph& graph) {
  std::unordered_map<std::string, TensorId> by_name;
  for (TensorId id = 0; id < reference.tensors.size(); ++id) {
    const Tensor& tensor = reference.tensors[id];
    if (is_comparable(tensor) && tensor.origin.is_unchanged()) by_name[tensor.origin.name] = id;
  }
  std::vector<TensorMatch> matches;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const TensorId id = graph.nodes[node].output;
    const Tensor& tensor = graph.tensors[id];
    const auto found = by_name.find(tensor.origin.name);
    if (found != by_name.end() && is_comparable(tensor) &&
        fits_source(tensor, reference.shape(found->second))) {
      matches.push_back({id, found->second, node});
    }
  }
  return matches;
}

Array from_source(const Array& source, const Origin& origin) {
  if (origin.is_unchanged()) return source;
  Shape shape = source.shape();
  if (!origin.channels.empty()) shape[origin.axis] = std::ssize(origin.channels);
  Array result({.shape = shape});
  const std::span<const float> from = source.values<float>();
  const std::span<float> to = result.mutable_values<float>();
  for_each_channel_run(source.shape(), origin,
                       [&](int64_t here, int64_t there, int64_t count, float gain, float offset) {
                         for (int64_t at = 0; at < count; ++at)
                           to[here + at] = (from[there + at] - offset) * gain;
                       });
  return result;
}

Array replacement_values(const Array& values, const Origin& origin, const Shape& source_shape) {
  Array reals = dequantize(values);
  if (origin.is_unchanged()) return reals;
  Array result({.shape = source_shape});
  const std::span<const float> from = reals.values<float>();
  const std::span<float> to = result.mutable_values<float>();
  for_each_channel_run(source_shape, origin,
                       [&](int64_t here, int64_t there, int64_t count, float gain, float offset) {
                         for (int64_t at = 0; at < count; ++at)
                           to[there + at] = from[here + at] / gain + offset;
                       });
  return result;
}

Array without_gains(const Array& values, const Origin& origin) {
  return replacement_values(values, {.gains = origin.gains, .axis = origin.axis, .offsets = origin.offsets},
                            values.shape());
}

Graph cut_at_matches(Graph graph, const std::vector<TensorMatch>& matches) {
  std::vector<TensorId> read_as(graph.tensors.size());
  std::iota(read_as.begin(), read_as.end(), 0);
  const std::vector<Port> own_outputs = std::exchange(graph.outputs, {});
  Builder build(graph);
  for (const TensorMatch& match : matches) {
    const std::string name = std::to_string(match.tensor);
    read_as[match.tensor] = build.input("exact " + name, build.type(match.tensor));
    build.output("computed " + name, match.tensor);
  }
  for (const Port& port : own_outputs) build.output(port.name, port.tensor);
  for (Node& node : graph.nodes) {
    for (TensorId& input : node.inputs) input = read_as[input];
  }
  remove_dead_code(graph);
  return graph;
}

Graph with_replaced_tensor(Graph reference, TensorId tensor, const Origin& origin) {
  const std::optional<size_t> producer = Uses(reference).producer(tensor);
  const auto first_reader = reference.nodes.begin() + static_cast<ptrdiff_t>(producer ? *producer + 1 : 0);
  std::vector<Node> later(first_reader, reference.nodes.end());
  reference.nodes.erase(first_reader, reference.nodes.end());

  Builder build(reference);
  const TensorType type = build.type(tensor);
  TensorId replaced = build.input("replacement", {.shape = type.shape});
  if (!origin.channels.empty()) {
    Shape mask_shape(type.rank(), 1);
    mask_shape[origin.axis] = type.shape[origin.axis];
    std::vector<float> kept(mask_shape[origin.axis], 1);
    for (const int64_t channel : origin.channels) kept[channel] = 0;
    const TensorId mask = build.constant(Array::floats(mask_shape, kept));
    replaced = build.binary(BinaryKind::Add, build.binary(BinaryKind::Mul, tensor, mask), replaced);
  }
  if (type.quantized()) replaced = build.convert(replaced, encoding_of(type));

  for (Node& node : later) {
    std::ranges::replace(node.inputs, tensor, replaced);
    reference.nodes.push_back(std::move(node));
  }
  for (Port& port : reference.outputs) {
    if (port.tensor == tensor) port.tensor = replaced;
  }
  remove_dead_code(reference);
  return reference;
}

}  // namespace qport
