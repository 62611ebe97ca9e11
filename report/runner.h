// Runs a model on samples, and times it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/session.h"

namespace qport {

// Runs on plain arrays of real values, converting them to the ports' types and planning again for another
// height and width. The results are as the ports hold them.
std::vector<Array> run_on(Session& session, std::vector<Array> inputs);

// A session for each worker of a parallel_for over `runs` samples, made when the worker first needs it.
class SessionPool {
 public:
  SessionPool(const Graph& graph, std::string isa, size_t runs);

  std::vector<Array> run(size_t worker, std::vector<Array> inputs);

 private:
  const Graph* graph_;
  SessionOptions options_;
  std::vector<std::optional<Session>> sessions_;
};

// Up to `most` of the indices below `count`, evenly spaced.
std::vector<size_t> spread_indices(size_t count, size_t most);

int64_t total_multiply_accumulates(const Graph& graph);

// The same on every call: noise in the range of the model's pictures, or else of -1..1, and zeros for
// integers.
std::vector<Array> arbitrary_inputs(const Graph& graph);

struct Latency {
  int runs = 0;
  double min_ms = 0;
  double median_ms = 0;
  double max_ms = 0;
};

// After a run to warm up, runs `runs` times, or with none given, for about `seconds`.
Latency measure_latency(Session& session, std::optional<int> runs, double seconds);

}  // namespace qport
