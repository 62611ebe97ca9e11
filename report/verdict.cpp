#include "report/verdict.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace qport {

std::string verdict_sentence(std::string_view model, Grade grade, const Measurement& measured) {
  constexpr std::array<std::string_view, 3> kOutcomes = {"stays close to", "drifts from", "is far from"};
  return text("{} {} the reference: {}.", model, kOutcomes.at(static_cast<size_t>(grade)),
              measured.evidence());
}

void judge(ModelResult& model, const Limits& limits) {
  model.grade = model.measured.judgement().grade;
  model.verdict = verdict_sentence(model.name, model.grade, model.measured);
  model.exceeds_limit = !exceeded_limits(model.measured, limits).empty();
  for (const std::string& missed : missed_limits(model.measured, limits))
    model.missed_limits.push_back(text("{} misses {}", model.name, missed));
}

void conclude(Comparison& comparison) {
  const std::span<const ModelResult> others = comparison.others();
  comparison.grade = std::ranges::max_element(others, {}, &ModelResult::grade)->grade;
  constexpr std::array<std::string_view, 3> kHeadlines = {"Accuracy is kept", "Some accuracy is lost",
                                                          "Much accuracy is lost"};
  comparison.verdict = kHeadlines.at(static_cast<size_t>(comparison.grade));
  const auto affected = std::ranges::count(others, comparison.grade, &ModelResult::grade);
  if (comparison.grade != Grade::Good && others.size() > 1)
    comparison.verdict += text(" in {} of {} models", affected, others.size());

  // Staying close to a reference that is itself misused is no success.
  if (std::ranges::any_of(comparison.findings, &Finding::of_reference)) {
    comparison.verdict = comparison.grade == Grade::Good
                             ? "The reference itself scores poorly"
                             : comparison.verdict + ", and the reference itself scores poorly";
    comparison.grade = std::max(comparison.grade, Grade::Fair);
  }
  if (!comparison.limits_hold()) {
    comparison.verdict =
        comparison.grade == Grade::Good ? "A limit is missed" : comparison.verdict + "; a limit is missed";
    comparison.grade = std::max(comparison.grade, Grade::Fair);
  }
}

}  // namespace qport
