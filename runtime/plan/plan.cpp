#include "runtime/plan/plan.h"

#include <algorithm>

#include "runtime/layers/layers.h"
#include "runtime/plan/planner.h"
#include "runtime/reference/reference.h"
#include "runtime/steps/steps.h"
#include "support/messages.h"

namespace qport::runtime {
namespace {

Array borrowed(const TensorType& type, const Address& address) {
  return Array::borrow(type, {address.get(), type.bytes()});
}

// The way out for whatever has no kernel. It is the only kind of step that allocates.
View plan_reference(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph();
  std::vector<std::optional<Array>> constants;
  std::vector<View> views;
  for (const TensorId input : node.inputs) {
    constants.push_back(graph.tensors[input].value);
    if (!constants.back())
      views.push_back(dense(planner, planner.view(input), plain_order(graph.type(input).rank())));
  }
  const View result =
      planner.allocate(without_layout(graph.type(node.output)), plain_order(graph.type(node.output).rank()));
  views.push_back(result);
  const auto run = [=, rounding = graph.rounding](int64_t, std::byte*) {
    std::vector<Array> operands;
    auto view = views.begin();
    for (const std::optional<Array>& constant : constants) {
      operands.push_back(constant ? *constant : borrowed(view->type, view->address));
      if (!constant) ++view;
    }
    const Array value =
        within(describe(node), [&] { return reference::evaluate(node.op, operands, result.type, rounding); });
    std::copy_n(value.bytes().data(), value.bytes().size(), result.address.get());
  };
  planner.add({.algorithm = "REFERENCE", .run = run}, views);
  return result;
}

std::optional<View> plan_with_kernels(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph();
  const auto is_empty = [&](TensorId id) { return graph.type(id).elements() == 0; };
  if (planner.options().kernels == nullptr || is_empty(node.output) ||
      std::ranges::any_of(node.inputs, is_empty)) {
    return std::nullopt;
  }
  if (is_layer(node.op)) return plan_layer(planner, node);
  return std::visit([&](const auto& op) { return plan_operator(planner, node, op); }, node.op);
}

void plan_observation(Planner& planner, TensorId id) {
  if (!planner.options().observer) return;
  View view = planner.view(id);
  const AxisOrder plain = plain_order(view.type.rank());
  const bool nhwc = view.type.rank() == 4 && !view.is_dense(plain);
  view = dense(planner, view, nhwc ? channels_last() : plain);
  if (nhwc) view.type.layout = kNhwc;
  const auto run = [id, view, observer = &planner.options().observer](int64_t, std::byte*) {
    (*observer)(id, borrowed(view.type, view.address));
  };
  planner.add({.run = run}, {view});
}

void plan_nodes(Planner& planner) {
  const Graph& graph = planner.graph();
  // An observer needs each tensor dense, so joining in place would only add copies.
  if (!planner.options().observer) join_concatenations_in_place(planner);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    planner.begin(index);
    const std::optional<View> result = plan_with_kernels(planner, node);
    planner.define(node.output, result ? *result : plan_reference(planner, node));
    plan_observation(planner, node.output);
  }
}

}  // namespace

Plan::Plan(const Graph& graph, const PlanOptions& options, FilterCache& filters)
    : threads_(options.threads), executor_(options.executor.get()), shares_(options.threads) {
  Planner planner(*this, graph, options, filters);
  std::vector<Address> ports;
  for (const Port& port : graph.inputs) {
    ports.push_back(plan_input(planner, port.tensor));
    ports.back().buffer->use_in(0);
    plan_observation(planner, port.tensor);
  }
  plan_nodes(planner);
  const Uses uses(graph);
  for (const Port& port : graph.outputs) {
    planner.begin(uses.producer(port.tensor).value_or(0));
    ports.push_back(plan_output(planner, port.tensor));
  }
  for (const Address& port : ports) port.buffer->use_in(Buffer::kForever);

  arena_ = place_in_arena(buffers_);
  for (const Step& step : steps_) workspace_pitch_ = std::max(workspace_pitch_, step.workspace_bytes);
  workspaces_ = Bytes(workspace_pitch_ * threads_);

  auto address = ports.begin();
  for (const Port& port : graph.inputs)
    inputs_.emplace_back(address++->get(), graph.type(port.tensor).bytes());
  for (const Port& port : graph.outputs)
    outputs_.emplace_back(address++->get(), graph.type(port.tensor).bytes());
}

void Plan::run() const {
  for (const Step& step : steps_) run(step);
}

void Plan::run(const Step& step) const {
  const auto workers = static_cast<int>(std::min<int64_t>(threads_, step.tasks));
  if (executor_ == nullptr || workers <= 1) {
    for (int64_t task = 0; task < step.tasks; ++task) step.run(task, workspaces_.data());
    return;
  }
  shares_.deal(step.tasks, workers);
  executor_->run(workers, [this, &step](int worker) {
    std::byte* workspace = workspaces_.data() + worker * workspace_pitch_;
    shares_.work(worker, [&](int64_t task) { step.run(task, workspace); });
  });
}

}  // namespace qport::runtime
