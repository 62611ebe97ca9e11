// Runs one graph from the workers of a parallel loop, each on a single-threaded session of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/session.h"

namespace qport::quantizer {

class Runner {
 public:
  using WorkerObserver = std::function<void(size_t worker, TensorId, const Array&)>;

  // The graph must outlive the runner.
  Runner(const Graph& graph, std::string isa, WorkerObserver observer = {});

  // The inputs may have another height and width than the graph's.
  std::vector<Array> run(size_t worker, std::span<const Array> inputs);

 private:
  const Graph& graph_;
  std::string isa_;
  WorkerObserver observer_;
  std::vector<std::optional<Session>> sessions_;
};

bool fits_inputs(const Graph& graph, std::span<const Array> inputs);

// At most `most` of the indices, evenly spread.
std::vector<size_t> spread(const std::vector<size_t>& indices, size_t most);

}  // namespace qport::quantizer
