#include "runtime/session.h"

#include <algorithm>

#include "ir/shape_rules.h"
#include "ir/verifier.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport {

struct Session::State {
  Graph graph;
  SessionOptions options;
  std::vector<Array> values;

  void plan() {
    values.clear();
    for (const Tensor& tensor : graph.tensors)
      values.push_back(tensor.value ? *tensor.value : Array(tensor.type));
  }
};

std::vector<std::string> available_isas() { return {"reference"}; }

Session::Session(Graph graph, SessionOptions options)
    : state_(new State{std::move(graph), std::move(options)}) {
  verify(state_->graph);
  state_->plan();
}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const Graph& Session::graph() const { return state_->graph; }
std::string Session::isa() const { return "reference"; }

std::span<std::byte> Session::input(size_t index) {
  return state_->values[graph().inputs[index].tensor].mutable_bytes();
}
std::span<const std::byte> Session::output(size_t index) const {
  return state_->values[graph().outputs[index].tensor].bytes();
}

void Session::run() {
  const Observer& observer = state_->options.observer;
  std::vector<Array>& values = state_->values;
  for (const Port& port : graph().inputs) {
    if (observer) observer(port.tensor, values[port.tensor]);
  }
  for (const Node& node : graph().nodes) {
    std::vector<Array> operands;
    for (const TensorId id : node.inputs) operands.push_back(values[id]);
    const Array result = reference::evaluate(node.op, operands, graph().type(node.output), graph().rounding);
    std::ranges::copy(result.bytes(), values[node.output].mutable_bytes().begin());
    if (observer) observer(node.output, result);
  }
}

std::vector<Array> Session::run(std::span<const Array> inputs) {
  require(inputs.size() == graph().inputs.size(), "the model takes {} inputs", graph().inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].type() == graph().type(graph().inputs[i].tensor), "input {} has the wrong type", i);
    std::ranges::copy(inputs[i].bytes(), input(i).begin());
  }
  run();
  std::vector<Array> outputs;
  for (size_t i = 0; i < graph().outputs.size(); ++i)
    outputs.push_back(Array::copy_of(graph().type(graph().outputs[i].tensor), output(i)));
  return outputs;
}

std::vector<LayerProfile> Session::profile() { return {}; }

void Session::resize(std::span<const Shape> input_shapes) {
  Graph resized = graph();
  reshape_inputs(resized, input_shapes);
  state_->graph = std::move(resized);
  state_->plan();
}

}  // namespace qport
