#include <algorithm>

#include "apps/commands.h"
#include "apps/models.h"
#include "evaluation/running/latency.h"
#include "report/views/figures.h"
#include "support/parallel.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr double kSeconds = 0.5;
constexpr int kMostProfiles = 30;

double billions_per_second(int64_t count, double milliseconds) {
  return milliseconds > 0 ? static_cast<double>(count) / milliseconds / 1e6 : 0;
}

// Each layer's shortest time.
std::vector<LayerProfile> best_profile(Session& session, int runs) {
  std::vector<LayerProfile> best = session.profile();
  for (int run = 1; run < runs; ++run) {
    const std::vector<LayerProfile> next = session.profile();
    for (size_t layer = 0; layer < best.size(); ++layer) {
      best[layer].milliseconds = std::min(best[layer].milliseconds, next[layer].milliseconds);
    }
  }
  return best;
}

void add_layers(const std::vector<LayerProfile>& layers, Outcome& outcome) {
  double total_ms = 0;
  for (const LayerProfile& layer : layers) total_ms += layer.milliseconds;
  Table table{.header = {"Node", "Operator", "Algorithm", "Time", "Share", "GMAC/s", "Workspace"},
              .text_columns = 3};
  Json rows = Json::array();
  for (const LayerProfile& layer : layers) {
    const double speed = billions_per_second(layer.multiply_accumulates, layer.milliseconds);
    table.rows.push_back({layer.name, layer.label, layer.algorithm, milliseconds_text(layer.milliseconds),
                          percent_text(total_ms > 0 ? 100 * layer.milliseconds / total_ms : 0),
                          speed > 0 ? text("{:.1f}", speed) : "",
                          size_text(static_cast<int64_t>(layer.workspace_bytes))});
    rows.push(Json::object({{"name", layer.name},
                            {"operator", layer.label},
                            {"algorithm", layer.algorithm},
                            {"min_ms", layer.milliseconds},
                            {"macs", layer.multiply_accumulates},
                            {"gmacs_per_second", speed},
                            {"workspace_bytes", layer.workspace_bytes}}));
  }
  outcome.text = table.to_text() + "\n" + outcome.text;
  outcome.json.set("layers", rows);
}

}  // namespace

Outcome bench_command(const Request& request) {
  Session session(open_model(request.model, request.import).graph,
                  {.isa = request.isa, .algorithm = request.algorithm});
  const Latency latency = measure_latency(session, request.runs, kSeconds);
  const int64_t work = total_multiply_accumulates(session.graph());
  const double speed = billions_per_second(work, latency.min_ms);
  Outcome outcome{
      text("{}: median {}, min {}, max {}, {:.1f} GMAC/s\n  {} runs on {} thread(s) of this computer ({})\n",
           request.model.string(), milliseconds_text(latency.median_ms), milliseconds_text(latency.min_ms),
           milliseconds_text(latency.max_ms), speed, latency.runs, thread_count(), session.isa()),
      Json::object({{"min_ms", latency.min_ms},
                    {"median_ms", latency.median_ms},
                    {"max_ms", latency.max_ms},
                    {"runs", latency.runs},
                    {"threads", thread_count()},
                    {"isa", session.isa()},
                    {"working_bytes", session.working_bytes()},
                    {"macs", work},
                    {"gmacs_per_second", speed}})};
  if (request.layers) add_layers(best_profile(session, std::min(latency.runs, kMostProfiles)), outcome);
  return outcome;
}

}  // namespace qport
