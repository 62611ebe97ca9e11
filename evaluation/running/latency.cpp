#include "evaluation/running/latency.h"

#include <algorithm>
#include <chrono>

#include "evaluation/running/noise_inputs.h"

namespace qport {

int64_t total_multiply_accumulates(const Graph& graph) {
  int64_t total = 0;
  for (const Node& node : graph.nodes) total += multiply_accumulates(graph, node);
  return total;
}

Latency measure_latency(Session& session, std::optional<int> runs, double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr int kFewestRuns = 3;
  constexpr int kMostRuns = 1000;
  session.run(noise_inputs(session.graph()));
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
