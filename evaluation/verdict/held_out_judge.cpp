#include "evaluation/verdict/held_out_judge.h"

#include "support/messages.h"

namespace qport {
namespace {

// Twenty of the usual hundred can show a classifier to be good, and cost the calibration little. A limit is
// searched for on them, so it needs more.
constexpr size_t kHeldOutOneIn = 5;
constexpr size_t kHeldOutOneInForLimit = 3;
constexpr size_t kMostHeldOut = 100;
constexpr size_t kMostHeldOutForLimit = 500;

}  // namespace

HeldOutJudge::HeldOutJudge(const Examinee& reference, const Batches& usable, const TaskOptions& task,
                           Limits limits, std::string isa)
    : reference_(reference),
      usable_(usable),
      limits_(limits),
      split_(limits.any() ? split_samples(usable, kHeldOutOneInForLimit, kMostHeldOutForLimit)
                          : split_samples(usable, kHeldOutOneIn, kMostHeldOut)),
      examiner_(reference, usable, task, std::move(isa)) {
  require_measurable(examiner_.task(), limits);
  if (limits.any()) {
    Batches most_used_first = split_.held_out;
    most_used_first.insert(most_used_first.end(), split_.fitted.begin(), split_.fitted.end());
    examiner_.remember(most_used_first);
  }
  if (!limits.max_drop) return;
  for (const std::string& missed :
       missed_limits(examiner_.measure(reference, usable), {.max_drop = limits.max_drop}))
    refuse("no model could be shown to meet {}", missed);
}

int64_t HeldOutJudge::fitted_rows() const {
  int64_t rows = 0;
  for (const size_t batch : split_.fitted) rows += reference_.samples->rows_in(batch);
  return rows;
}

Measurement HeldOutJudge::measure(const Graph& model, const Batches& batches) const {
  return examiner_.measure({"the quantized model", &model, reference_.samples}, batches);
}

std::vector<std::string> HeldOutJudge::limits_missed_by(const Graph& model) const {
  if (!limits_.any()) return {};
  std::vector<std::string> missed;
  if (!split_.held_out.empty()) missed = exceeded_limits(measure(model, split_.held_out), limits_);
  return missed.empty() ? missed_limits(measure(model, usable_), limits_) : missed;
}

HeldOutVerdict HeldOutJudge::judge(const Graph& model) const {
  const auto verdict_on = [&](const Batches& batches) {
    HeldOutVerdict verdict = {
        .batches = batches, .measured = measure(model, batches), .includes_fitted = batches == usable_};
    verdict.grade = verdict.measured.judgement().grade;
    return verdict;
  };
  if (split_.held_out.empty()) return verdict_on(usable_);
  HeldOutVerdict held_out = verdict_on(split_.held_out);
  if (held_out.grade != Grade::Fair || held_out.measured.judgement().settled) return held_out;
  HeldOutVerdict on_all = verdict_on(usable_);
  return on_all.grade == Grade::Poor ? on_all : held_out;
}

}  // namespace qport
