#include "report/runner.h"

#include <algorithm>
#include <chrono>

#include "support/parallel.h"

namespace qport {
namespace {

Array encoded_for(const TensorType& port, Array values) {
  if (values.type().rank() != port.rank()) values = values.reshaped(port.shape);
  if (values.dtype() != port.dtype || !same_encoding(values.type(), port)) {
    if (port.quantized()) {
      values = quantize(dequantize(values), port.dtype, port.quant);
    } else if (port.dtype == DataType::F32) {
      values = dequantize(values);
    } else {
      values = Array::integers({.dtype = port.dtype, .shape = values.shape()}, values.to_integers());
    }
  }
  return values.type().layout == port.layout ? values : values.in_layout(port.layout);
}

}  // namespace

std::vector<Array> run_on(Session& session, std::vector<Array> inputs) {
  std::vector<Shape> shapes;
  bool other_size = false;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorType& port = session.graph().type(session.graph().inputs.at(index).tensor);
    inputs[index] = encoded_for(port, std::move(inputs[index]));
    shapes.push_back(inputs[index].shape());
    other_size |= shapes.back() != port.shape;
  }
  if (other_size) session.resize(shapes);
  return session.run(inputs);
}

SessionPool::SessionPool(const Graph& graph, std::string isa, size_t runs)
    : graph_(&graph),
      options_{.threads = runs > 1 ? 1 : thread_count(), .isa = std::move(isa)},
      sessions_(thread_count()) {}

std::vector<Array> SessionPool::run(size_t worker, std::vector<Array> inputs) {
  std::optional<Session>& session = sessions_[worker];
  if (!session) session.emplace(*graph_, options_);
  return run_on(*session, std::move(inputs));
}

std::vector<size_t> spread_indices(size_t count, size_t most) {
  std::vector<size_t> indices(std::min(count, most));
  for (size_t at = 0; at < indices.size(); ++at) indices[at] = at * count / indices.size();
  return indices;
}

int64_t total_multiply_accumulates(const Graph& graph) {
  int64_t total = 0;
  for (const Node& node : graph.nodes) total += multiply_accumulates(graph, node);
  return total;
}

std::vector<Array> arbitrary_inputs(const Graph& graph) {
  std::vector<Array> inputs;
  constexpr float kMidGray = 128;
  const Preprocessing& pixels = graph.preprocessing;
  const float mean = pixels.mean.empty() ? kMidGray : pixels.mean.front();
  const float deviation = pixels.deviation.empty() ? kMidGray : pixels.deviation.front();
  uint32_t state = 1;
  for (const Port& port : graph.inputs) {
    const TensorType& type = graph.type(port.tensor);
    Array values({.shape = type.shape});
    if (type.dtype == DataType::F32 || type.quantized()) {
      for (float& value : values.mutable_values<float>()) {
        state = state * 1664525 + 1013904223;  // a linear congruential generator
        value = (static_cast<float>(state >> 8) * 0x1p-16F - mean) / deviation;
      }
    }
    inputs.push_back(values);
  }
  return inputs;
}

Latency measure_latency(Session& session, std::optional<int> runs, double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr int kFewestRuns = 3;
  constexpr int kMostRuns = 1000;
  run_on(session, arbitrary_inputs(session.graph()));
  std::vector<double> times;
  double total_ms = 0;
  while (std::ssize(times) < runs.value_or(total_ms < 1000 * seconds ? kMostRuns : kFewestRuns)) {
    const Clock::time_point start = Clock::now();
    session.run();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    total_ms += times.back();
  }
  std::ranges::sort(times);
  return {static_cast<int>(times.size()), times.front(), times[times.size() / 2], times.back()};
}

}  // namespace qport
