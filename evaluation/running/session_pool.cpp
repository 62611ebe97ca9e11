#include "evaluation/running/session_pool.h"

#include <algorithm>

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

Array plain_values(const Array& output) {
  return output.dtype() == DataType::F32 || output.type().quantized() ? dequantize(output)
                                                                      : output.in_layout({});
}

bool fits_inputs(const Graph& graph, std::span<const Array> inputs) {
  const auto port_shape = [&](const Port& port) { return graph.shape(port.tensor); };
  return std::ranges::equal(inputs, graph.inputs, {}, &Array::shape, port_shape);
}

SessionPool::SessionPool(const Graph& graph, std::string isa, size_t runs, WorkerObserver observer)
    : graph_(&graph),
      options_{.threads = runs > 1 ? 1 : thread_count(), .isa = std::move(isa)},
      observer_(std::move(observer)),
      sessions_(thread_count()) {}

std::vector<Array> SessionPool::run(size_t worker, std::vector<Array> inputs) {
  std::optional<Session>& session = sessions_[worker];
  if (!session) {
    SessionOptions options = options_;
    if (observer_) options.observer = std::bind_front(observer_, worker);
    session.emplace(*graph_, std::move(options));
  }
  return run_on(*session, std::move(inputs));
}

std::vector<size_t> spread_indices(size_t count, size_t most) {
  std::vector<size_t> indices(std::min(count, most));
  for (size_t at = 0; at < indices.size(); ++at) indices[at] = at * count / indices.size();
  return indices;
}

std::vector<size_t> spread_over(const std::vector<size_t>& indices, size_t most) {
  std::vector<size_t> chosen = spread_indices(indices.size(), most);
  for (size_t& place : chosen) place = indices[place];
  return chosen;
}

}  // namespace qport
