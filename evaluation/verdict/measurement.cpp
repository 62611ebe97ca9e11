#include "evaluation/verdict/measurement.h"

#include <algorithm>

#include "support/text.h"

namespace qport {
namespace {

// For one output among other evidence: a task's own figure, or further outputs. The scores of a detector that
// works may be under 10 dB.
constexpr GradeBounds kLenientSqnrBounds = {.good_from = kSqnrBounds.good_from, .poor_below = 5};
constexpr GradeBounds kEqualIntegerBounds = {.good_from = 85, .poor_below = 50};

Judgement judge_output(const OutputResult& output, std::optional<Judgement> by_task) {
  if (output.deviation.whole.is_broken()) return {Grade::Poor, true};
  if (output.equal) return by_task.value_or(judge_figure(output.equal->estimate(), kEqualIntegerBounds));
  const Estimate sqnr = output.worst_sqnr();
  if (!by_task) return judge_figure(sqnr, kLenientSqnrBounds);
  if (!by_task->settled) return worse_of(*by_task, judge_figure(sqnr, kLenientSqnrBounds));
  // The answers decide, but values that are lost in noise are not called good.
  return worse_of(*by_task, {sqnr.value < kSqnrBounds.poor_below ? Grade::Fair : Grade::Good, true});
}

}  // namespace

Estimate OutputResult::worst_sqnr() const {
  Estimate worst = sqnr;
  for (const Estimate& part : sqnr_of_parts) {
    if (part.value < worst.value) worst = part;
  }
  return worst;
}

double Measurement::worst_sqnr_db() const {
  double worst = kIdenticalDb;
  for (const OutputResult& output : outputs) worst = std::min(worst, output.worst_sqnr().value);
  return worst;
}

Judgement Measurement::judgement() const {
  Judgement worst = {Grade::Good, true};
  Estimate sum;  // of the outputs that have nothing but their SQNR
  double count = 0;
  for (const OutputResult& output : outputs) {
    const std::optional<Judgement> by_task = output.read_by_task ? task.judgement : std::nullopt;
    worst = worse_of(worst, judge_output(output, by_task));
    if (by_task || output.equal) continue;
    // An exact output must not make up for a ruined one.
    const Estimate sqnr = output.worst_sqnr().held_within(-kIdenticalDb, kSqnrBounds.good_from);
    sum = {sum.value + sqnr.value, sum.low + sqnr.low, sum.high + sqnr.high};
    ++count;
  }
  if (count == 0) return worst;
  return worse_of(worst, judge_figure({sum.value / count, sum.low / count, sum.high / count}, kSqnrBounds));
}

std::string Measurement::evidence() const {
  std::vector<std::string> facts;
  if (task.drop && !task.label_fault) {
    const std::string_view title = task.scores.front().name;
    const double drop = task.drop->value;
    facts.push_back(drop == 0 ? text("{} is unchanged", title)
                              : text("{} {} by {:.1f} ± {:.1f} points", title, drop > 0 ? "falls" : "rises",
                                     std::abs(drop), task.drop->margin()));
  }
  if (!task.evidence.empty()) facts.push_back(task.evidence);
  const double sqnr_db = worst_sqnr_db();
  if (sqnr_db == -kIdenticalDb && std::ranges::any_of(outputs, [](const OutputResult& output) {
        return output.deviation.whole.is_broken();
      })) {
    facts.emplace_back("an output holds NaN or infinity");
  } else {
    facts.push_back(sqnr_db == kIdenticalDb ? "the outputs are identical"
                                            : text("lowest SQNR {:.1f} dB", sqnr_db));
  }
  return join(facts, "; ");
}

}  // namespace qport
