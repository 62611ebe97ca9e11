#include "quantizer/calibration/runner.h"

#include <algorithm>

#include "support/parallel.h"

namespace qport::quantizer {

Runner::Runner(const Graph& graph, std::string isa, WorkerObserver observer)
    : graph_(graph), isa_(std::move(isa)), observer_(std::move(observer)), sessions_(thread_count()) {}

std::vector<Array> Runner::run(size_t worker, std::span<const Array> inputs) {
  std::optional<Session>& session = sessions_[worker];
  if (!session) {
    SessionOptions options = {.threads = 1, .isa = isa_};
    if (observer_)
      options.observer = [this, worker](TensorId id, const Array& value) { observer_(worker, id, value); };
    session.emplace(graph_, std::move(options));
  }
  if (!fits_inputs(session->graph(), inputs)) {
    std::vector<Shape> shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), &Array::shape);
    session->resize(shapes);
  }
  return session->run(inputs);
}

bool fits_inputs(const Graph& graph, std::span<const Array> inputs) {
  return std::ranges::equal(graph.inputs, inputs, [&](const Port& port, const Array& input) {
    return graph.shape(port.tensor) == input.shape();
  });
}

std::vector<size_t> spread(const std::vector<size_t>& indices, size_t most) {
  std::vector<size_t> chosen(std::min(most, indices.size()));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = indices[i * indices.size() / chosen.size()];
  return chosen;
}

}  // namespace qport::quantizer
