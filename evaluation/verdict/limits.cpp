#include "evaluation/verdict/limits.h"

#include "support/messages.h"

namespace qport {
namespace {

constexpr int64_t kFewestSamplesForGate = 30;
// To hold the whole interval within a limit of 1 would take thousands of samples. So the measured loss must
// be within it, and the interval must rule out one that is this much larger.
constexpr double kMostUnseenPoints = 5;

std::string_view figure_name(const TaskFigures& task) {
  return task.drop ? task.scores.front().name : "agreement with the reference";
}

std::optional<std::string> why_loss_is_unknown(const Measurement& measurement, double limit) {
  const TaskFigures& task = measurement.task;
  if (task.label_fault)
    return "the labels do not fit the reference itself. " + task.label_fault->message + " " +
           task.label_fault->advice;
  const std::optional<Estimate> loss = loss_of(task);
  if (!loss)
    return "the reference finds nothing in these samples, so no loss could show; give samples of what it is "
           "for";
  if (loss->value > limit) return std::nullopt;
  const std::string samples = text("{} {}sample(s)", loss->samples, task.drop ? "labelled " : "");
  if (loss->samples < kFewestSamplesForGate)
    return text("{} are too few to tell; give at least {}, and better a few hundred", samples,
                kFewestSamplesForGate);
  if (loss->high > limit + kMostUnseenPoints)
    return text("{} are too few to tell, as they allow a loss of {:.1f} points; give more", samples,
                loss->high);
  if (loss->samples < measurement.samples && measurement.judgement().grade == Grade::Poor)
    return text("the {} hold, but on all {} the model is poor; label the others too", samples,
                measurement.samples);
  return std::nullopt;
}

}  // namespace

void require_measurable(const ChosenTask& task, const Limits& limits) {
  require(!limits.max_drop || task.task,
          "--max-drop needs a task whose answers can be counted, but the outputs are taken for {}; name the "
          "task with --task, or use --min-sqnr",
          task.description());
}

std::optional<Estimate> loss_of(const TaskFigures& task) {
  if (task.drop || !task.agreement) return task.drop;
  const Estimate& kept = *task.agreement;
  return Estimate{100 - kept.value, 100 - kept.high, 100 - kept.low, kept.samples};
}

std::vector<std::string> exceeded_limits(const Measurement& measurement, const Limits& limits) {
  std::vector<std::string> exceeded;
  if (limits.min_sqnr && measurement.worst_sqnr_db() < *limits.min_sqnr)
    exceeded.push_back(
        text("--min-sqnr {}: it has {:.2f} dB", *limits.min_sqnr, measurement.worst_sqnr_db()));
  constexpr double kRoundingOfSums = 1e-9;
  const std::optional<Estimate> loss = loss_of(measurement.task);
  if (limits.max_drop && loss && !measurement.task.label_fault &&
      loss->value > *limits.max_drop + kRoundingOfSums)
    exceeded.push_back(text("--max-drop {}: it loses {:.2f} points of {}", *limits.max_drop, loss->value,
                            figure_name(measurement.task)));
  return exceeded;
}

std::vector<std::string> missed_limits(const Measurement& measurement, const Limits& limits) {
  std::vector<std::string> missed = exceeded_limits(measurement, limits);
  if (!limits.max_drop) return missed;
  if (std::optional<std::string> reason = why_loss_is_unknown(measurement, *limits.max_drop)) {
    if (reason->ends_with('.')) reason->pop_back();
    missed.push_back(text("--max-drop {}: {}", *limits.max_drop, *reason));
  }
  return missed;
}

}  // namespace qport
