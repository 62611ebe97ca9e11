// Runs a model on samples, from the workers of a parallel loop.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/session.h"

namespace qport {

// Runs on arrays of real values, converting them to the ports' types and layouts and planning again for
// another height and width. The results are as the ports hold them.
std::vector<Array> run_on(Session& session, std::vector<Array> inputs);

// An output's real values, or its integers, stored plainly.
Array plain_values(const Array& output);

bool fits_inputs(const Graph& graph, std::span<const Array> inputs);

// A session for each worker of a parallel_for over `runs` samples, made when the worker first needs it.
class SessionPool {
 public:
  using WorkerObserver = std::function<void(size_t worker, TensorId, const Array&)>;

  // The graph must outlive the pool. A lone run gets all the threads.
  SessionPool(const Graph& graph, std::string isa, size_t runs, WorkerObserver observer = {});

  std::vector<Array> run(size_t worker, std::vector<Array> inputs);

 private:
  const Graph* graph_;
  SessionOptions options_;
  WorkerObserver observer_;
  std::vector<std::optional<Session>> sessions_;
};

// Up to `most` of the indices below `count`, evenly spaced.
std::vector<size_t> spread_indices(size_t count, size_t most);
// Up to `most` of these indices, evenly spaced.
std::vector<size_t> spread_over(const std::vector<size_t>& indices, size_t most);

}  // namespace qport
