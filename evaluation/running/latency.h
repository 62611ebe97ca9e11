// What one run of a model costs.
#pragma once

#include <optional>

#include "runtime/session.h"

namespace qport {

int64_t total_multiply_accumulates(const Graph& graph);

struct Latency {
  int runs = 0;
  double min_ms = 0;
  double median_ms = 0;
  double max_ms = 0;
};

// After a run to warm up, runs `runs` times, or with none given, for about `seconds`.
Latency measure_latency(Session& session, std::optional<int> runs, double seconds);

}  // namespace qport
