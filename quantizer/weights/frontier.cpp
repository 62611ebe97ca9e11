#include "quantizer/weights/frontier.h"

#include "evaluation/running/session_pool.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

bool is_read_from(const Uses& uses, TensorId tensor, size_t node) {
  return !uses.consumers(tensor).empty() && uses.consumers(tensor).back() >= node;
}

// Some consecutive nodes as a graph. Its feature maps come and go channels-last, as the kernels like them.
struct Segment {
  Graph graph;
  std::vector<TensorId> inputs;  // as the whole graph numbers them
  std::vector<TensorId> outputs;

  Segment(const Graph& whole, const Uses& uses, size_t first, size_t end)
      : graph{.rounding = whole.rounding} {
    std::map<TensorId, TensorId> local;
    for (size_t index = first; index < end; ++index) {
      Node node = whole.nodes[index];
      for (TensorId& input : node.inputs) {
        if (!local.contains(input)) {
          local[input] = graph.add_tensor(whole.tensors[input]);
          if (whole.constant(input) == nullptr) add_port(graph.inputs, inputs, input, local[input]);
        }
        input = local[input];
      }
      const TensorId result = node.output;
      node.output = local[result] = graph.add_tensor(whole.tensors[result]);
      if (is_read_from(uses, result, end)) add_port(graph.outputs, outputs, result, node.output);
      graph.nodes.push_back(std::move(node));
    }
    remove_dead_code(graph);
  }

  void add_port(std::vector<Port>& ports, std::vector<TensorId>& originals, TensorId original, TensorId id) {
    Tensor& tensor = graph.tensors[id];
    if (tensor.type.rank() == 4) tensor.type.layout = kNhwc;
    ports.push_back({tensor.name, id});
    originals.push_back(original);
  }
};

}  // namespace

Frontier::Frontier(const Graph& graph, const std::vector<std::vector<Array>>& samples, std::string isa)
    : graph_(graph), uses_(graph), isa_(std::move(isa)), live_(samples.size()) {
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    for (size_t i = 0; i < graph.inputs.size(); ++i)
      live_[sample].emplace(graph.inputs[i].tensor, samples[sample][i]);
  }
}

void Frontier::advance_to(size_t node) {
  const Segment segment(graph_, uses_, next_node_, node);
  next_node_ = node;
  if (segment.outputs.empty()) return;
  SessionPool sessions(segment.graph, isa_, live_.size());
  parallel_for(live_.size(), [&](size_t sample, size_t worker) {
    std::map<TensorId, Array>& live = live_[sample];
    std::vector<Array> inputs;
    for (size_t i = 0; i < segment.inputs.size(); ++i) {
      inputs.push_back(
          live.at(segment.inputs[i]).in_layout(segment.graph.type(segment.graph.inputs[i].tensor).layout));
    }
    std::erase_if(live, [&](const auto& entry) { return !is_read_from(uses_, entry.first, node); });
    std::vector<Array> outputs = sessions.run(worker, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) live.emplace(segment.outputs[i], std::move(outputs[i]));
  });
}

void Frontier::advance_together(Frontier& floats, size_t float_node, Frontier& integers,
                                size_t integer_node) {
  for (size_t index = integers.next_node_; index < integer_node; ++index) {
    const Node& node = integers.graph_.nodes[index];
    if (facts_of(node.op).gives != Gives::Indices || integers.uses_.consumers(node.output).empty()) continue;
    integers.advance_to(index + 1);
    floats.advance_to(floats.uses_.producer(node.output).value() + 1);
    for (size_t sample = 0; sample < integers.live_.size(); ++sample) {
      integers.live_[sample].at(node.output) = floats.live_[sample].at(node.output);
    }
  }
  integers.advance_to(integer_node);
  floats.advance_to(float_node);
}

std::vector<Array> Frontier::values(TensorId tensor, const Layout& layout) const {
  const Array* constant = graph_.constant(tensor);
  std::vector<Array> of_samples;
  of_samples.reserve(live_.size());
  for (const auto& live : live_)
    of_samples.push_back((constant != nullptr ? *constant : live.at(tensor)).in_layout(layout));
  return of_samples;
}

size_t Frontier::peak_bytes(const Graph& graph) {
  const Uses uses(graph);
  std::vector<size_t> freed_after(graph.nodes.size());
  size_t live = 0;
  const auto hold = [&](TensorId id) {
    if (uses.consumers(id).empty()) return;
    live += graph.type(id).bytes();
    freed_after[uses.consumers(id).back()] += graph.type(id).bytes();
  };
  for (const Port& port : graph.inputs) hold(port.tensor);
  size_t peak = live;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (is_layer(graph.nodes[index].op)) peak = std::max(peak, live);
    hold(graph.nodes[index].output);
    live -= freed_after[index];
  }
  return peak;
}

}  // namespace qport::quantizer
