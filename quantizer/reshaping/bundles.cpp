#include "quantizer/reshaping/bundles.h"

#include "ir/shape_rules.h"
#include "quantizer/calibration/channels.h"
#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/gain_rules.h"
#include "runtime/reference/reference.h"

namespace qport::quantizer {
namespace {

bool mixes_channels(const Graph& graph, const Node& node) {
  return is_plain_convolution(graph, node) && layer_groups(node.op) == 1;
}

class BundleTracer {
 public:
  BundleTracer(const Graph& graph, const Uses& uses)
      : graph_(graph), uses_(uses), is_gated_(graph.nodes.size()), is_traced_(graph.tensors.size()) {
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      if (const std::optional<GatedActivation> gated = gated_activation(graph, uses, index)) {
        for (const size_t node : gated->nodes) is_gated_[node] = true;
      }
    }
  }

  // Nothing if the tensor is part of an earlier one, or if its channels meet anything else.
  std::optional<Bundle> trace_from(TensorId first) {
    Bundle bundle = {.channels = graph_.shape(first)[1]};
    bool is_whole = !is_traced_[first];
    for (std::vector waiting = {first}; !waiting.empty();) {
      const TensorId id = waiting.back();
      waiting.pop_back();
      if (is_traced_[id]) continue;
      is_traced_[id] = true;
      is_whole = add(id, bundle, waiting) && is_whole;
    }
    return is_whole ? std::optional(std::move(bundle)) : std::nullopt;
  }

 private:
  bool keeps_channels_apart(const Node& node) const {
    if (is_layer(node.op)) return is_depthwise(graph_, node);
    const auto* binary = node.as<Binary>();
    return node.as<Unary>() != nullptr || is_pool(node.op) ||
           (binary != nullptr && binary->is_any_of({BinaryKind::Add, BinaryKind::Mul}));
  }

  // A channel that reaches a clamp's limit can take no gain.
  bool takes_any_gain(size_t index) const {
    const Function* function = final_function(graph_.nodes[index].op);
    return is_gated_[index] || function == nullptr ||
           (passes_gains(*function) && function->high == kInfinity);
  }

  bool add(TensorId id, Bundle& bundle, std::vector<TensorId>& waiting) const {
    bundle.tensors.insert(id);
    bool fits = graph_.type(id).rank() == 4 && graph_.shape(id)[1] == bundle.channels && !uses_.is_output(id);
    for (const size_t index : uses_.consumers(id)) {
      const Node& reader = graph_.nodes[index];
      if (mixes_channels(graph_, reader)) {
        bundle.readers.insert(index);
      } else if (keeps_channels_apart(reader)) {
        waiting.push_back(reader.output);
      } else {
        fits = false;
      }
    }
    const std::optional<size_t> index = uses_.producer(id);
    if (!index) return false;
    bundle.nodes.insert(*index);
    const Node& node = graph_.nodes[*index];
    fits = fits && takes_any_gain(*index);
    if (mixes_channels(graph_, node)) return fits;
    if (!keeps_channels_apart(node)) return false;
    for (const TensorId input : node.inputs) {
      if (graph_.constant(input) == nullptr) {
        waiting.push_back(input);
      } else if (!is_layer(node.op) && graph_.type(input).elements() != 1 &&
                 graph_.shape(input) != Shape{1, bundle.channels, 1, 1}) {
        fits = false;
      }
    }
    return fits;
  }

  const Graph& graph_;
  const Uses& uses_;
  std::vector<bool> is_gated_;   // by node
  std::vector<bool> is_traced_;  // by tensor
};

}  // namespace

std::vector<Bundle> find_bundles(const Graph& graph, const Uses& uses) {
  BundleTracer tracer(graph, uses);
  std::vector<Bundle> bundles;
  for (const Node& node : graph.nodes) {
    if (!mixes_channels(graph, node)) continue;
    if (std::optional<Bundle> bundle = tracer.trace_from(node.output)) bundles.push_back(std::move(*bundle));
  }
  return bundles;
}

void repeat_channels(Graph& graph, const Bundle& bundle, const ChannelList& channels) {
  for (const size_t index : bundle.nodes) {
    Node& node = graph.nodes[index];
    graph.tensors[node.output].type.shape[1] = std::ssize(channels);
    graph.tensors[node.output].origin.channels = channels;
    auto* conv = std::get_if<ConvBias>(&node.op);
    if (conv == nullptr) {
      for (TensorId& input : node.inputs) {
        if (graph.constant(input) != nullptr && graph.type(input).elements() > 1)
          input = picked(graph, input, 1, channels);
      }
      continue;
    }
    if (conv->groups > 1) conv->groups = std::ssize(channels);
    for (const LayerInput operand : {kFilter, kBias})
      node.inputs[operand] = picked(graph, node.inputs[operand], 0, channels);
  }
  std::vector<float> shares;
  for (const int64_t channel : channels)
    shares.push_back(1 / static_cast<float>(std::ranges::count(channels, channel)));
  for (const size_t index : bundle.readers) {
    TensorId& filter = graph.nodes[index].inputs[kFilter];
    filter = picked(graph, filter, 1, channels);
    scale_along(graph.tensors[filter].value.value(), 1, shares);
  }
}

bool is_plain_convolution(const Graph& graph, const Node& node) {
  return node.as<ConvBias>() != nullptr && !node.has_residual() && graph.type(node.inputs[kBias]).rank() == 1;
}

bool is_depthwise(const Graph& graph, const Node& node) {
  return is_plain_convolution(graph, node) && layer_groups(node.op) > 1 &&
         layer_groups(node.op) == graph.shape(node.output)[1] && FilterShape(graph, node).group_inputs == 1;
}

Array index_array(const ChannelList& indices) {
  return Array::integers({DataType::I32, {std::ssize(indices)}}, indices);
}

TensorId picked(Graph& graph, TensorId constant, int64_t axis, const ChannelList& indices) {
  const std::array operands = {*graph.constant(constant), index_array(indices)};
  const std::array types = {operands[0].type(), operands[1].type()};
  return graph.add_constant(reference::evaluate(Gather{axis}, operands, infer_type(Gather{axis}, types)),
                            graph.tensors[constant].name);
}

void scale_along(Array& array, int64_t axis, const std::vector<float>& factors) {
  const AxisSplit split = split_at(array.shape(), axis);
  const std::span<float> values = array.mutable_values<float>();
  for (int64_t run = 0; run < split.outer * split.size; ++run) {
    for (float& value : values.subspan(run * split.inner, split.inner)) value *= factors[run % split.size];
  }
}

}  // namespace qport::quantizer
