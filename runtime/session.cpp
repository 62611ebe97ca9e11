#include "runtime/session.h"

#include <algorithm>
#include <chrono>

#include "ir/job_limits.h"
#include "ir/verifier.h"
#include "runtime/kernels/kernel_sets.h"
#include "runtime/plan/plan.h"
#include "runtime/resizing.h"
#include "support/messages.h"
#include "support/parallel.h"
#include "support/thread_pool.h"

namespace qport {
namespace {

constexpr std::string_view kReferenceIsa = "reference";

const kernels::KernelSet* find_kernels(const std::string& isa) {
  for (const kernels::KernelSet& set : kernels::available_sets()) {
    if (isa.empty() || isa == set.name) return &set;
  }
  require(isa.empty() || isa == kReferenceIsa, "this CPU has no instruction set '{}'; choose one of {}", isa,
          join(available_isas()));
  return nullptr;
}

runtime::PlanOptions resolve(SessionOptions options) {
  const std::string algorithm = lower_case(options.algorithm);
  require(algorithm.empty() || std::ranges::count(available_algorithms(), algorithm) > 0,
          "there is no algorithm '{}'; choose one of {}", options.algorithm, join(available_algorithms()));
  const int threads = options.threads.value_or(thread_count());
  require(threads >= 1, "a session needs at least 1 thread, not {}", threads);
  if (!options.executor && threads > 1) options.executor = std::make_shared<ThreadPool>(threads);
  return {find_kernels(lower_case(options.isa)), threads, algorithm, std::move(options.observer),
          std::move(options.executor)};
}

}  // namespace

struct Session::State {
  Graph graph;
  runtime::PlanOptions options;
  runtime::FilterCache filters;
  std::unique_ptr<runtime::Plan> plan;
};

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const kernels::KernelSet& set : kernels::available_sets()) names.emplace_back(set.name);
  names.emplace_back(kReferenceIsa);
  return names;
}

std::vector<std::string> available_algorithms() { return {"gemm", "direct", "winograd", "depthwise"}; }

Session::Session(Graph graph, const SessionOptions& options)
    : state_(new State{std::move(graph), resolve(options)}) {
  if (!options.verified) verify(state_->graph);
  require_runnable(state_->graph);
  state_->plan = std::make_unique<runtime::Plan>(state_->graph, state_->options, state_->filters);
}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const Graph& Session::graph() const { return state_->graph; }

std::string Session::isa() const {
  return std::string(state_->options.kernels != nullptr ? state_->options.kernels->name : kReferenceIsa);
}

int64_t Session::working_bytes() const { return state_->plan->working_bytes(); }

std::span<std::byte> Session::input(size_t index) { return state_->plan->input(index); }
std::span<const std::byte> Session::output(size_t index) const { return state_->plan->output(index); }
void Session::run() { state_->plan->run(); }

std::vector<Array> Session::run(std::span<const Array> inputs) {
  require(inputs.size() == graph().inputs.size(), "the model takes {} inputs, not {}", graph().inputs.size(),
          inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph().inputs[i];
    const TensorType& type = graph().type(port.tensor);
    if (inputs[i].type() != type) {
      refuse("input '{}' must be {}, not {}", port.name, to_string(type), to_string(inputs[i].type()));
    }
    std::copy_n(inputs[i].bytes().data(), input(i).size(), input(i).data());
  }
  run();
  std::vector<Array> outputs;
  for (size_t i = 0; i < graph().outputs.size(); ++i) {
    outputs.push_back(Array::copy_of(graph().type(graph().outputs[i].tensor), output(i)));
  }
  return outputs;
}

std::vector<LayerProfile> Session::profile() {
  using Clock = std::chrono::steady_clock;
  std::vector<LayerProfile> layers;
  for (const Node& node : graph().nodes) {
    layers.push_back({node.name, operator_label(node.op), "FREE", multiply_accumulates(graph(), node)});
  }
  for (const runtime::Step& step : state_->plan->steps()) {
    const Clock::time_point start = Clock::now();
    state_->plan->run(step);
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    if (layers.empty() || step.algorithm.empty()) continue;
    LayerProfile& layer = layers[step.node];
    layer.milliseconds += time.count();
    layer.workspace_bytes = std::max(layer.workspace_bytes, static_cast<size_t>(step.workspace_bytes));
    // The copies around a node's own step do not name it.
    if (layer.algorithm == "FREE" || layer.algorithm == "COPY") layer.algorithm = step.algorithm;
  }
  return layers;
}

void Session::resize(std::span<const Shape> input_shapes) {
  Graph resized = graph();
  resize_inputs(resized, input_shapes);
  require_runnable(resized);
  state_->plan = std::make_unique<runtime::Plan>(resized, state_->options, state_->filters);
  state_->graph = std::move(resized);
}

}  // namespace qport
