#include "report/verdict.h"

#include <algorithm>
#include <cmath>

#include "report/views/figures.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr double kGoodDrop = 1;  // points of top-1
constexpr double kPoorDrop = 5;
constexpr double kGoodAgreement = 90;  // percent
constexpr double kPoorAgreement = 70;
constexpr int64_t kFewestAnswers = 50;
constexpr double kGoodOverlap = 85;  // percent of mean IoU
constexpr double kPoorOverlap = 50;

Grade grade_of(double value, double good_from, double poor_below) {
  if (value >= good_from) return Grade::Good;
  return value < poor_below ? Grade::Poor : Grade::Fair;
}

Grade grade_classes(const ClassScores& scores) {
  const Grade by_agreement = grade_of(scores.agreement.percent(), kGoodAgreement, kPoorAgreement);
  if (scores.top1.trials == 0) return by_agreement;
  if (scores.drop() > kPoorDrop && scores.drop() > scores.drop_margin()) return Grade::Poor;
  // A drop within the noise of the sample counts against a model only if many answers changed.
  if (scores.drop() > kGoodDrop && scores.drop() > scores.drop_margin())
    return std::max(by_agreement, Grade::Fair);
  return by_agreement;
}

// Where the answers can be compared directly, they decide, unless the values are lost in noise.
Grade grade_output(const OutputResult& output, std::optional<Grade> by_answers) {
  const Grade by_noise = grade_of(output.deviation.worst_sqnr_db(), kGoodSqnrDb, kPoorSqnrDb);
  if (output.map_rule) by_answers = grade_of(output.map.mean_iou(), kGoodOverlap, kPoorOverlap);
  if (!by_answers || output.deviation.whole.broken > 0) return by_noise;
  return by_noise == Grade::Poor && !output.integers ? std::max(*by_answers, Grade::Fair) : *by_answers;
}

std::string evidence(const ModelResult& model) {
  std::vector<std::string> facts;
  if (model.labelled()) {
    const double drop = model.classes->drop();
    facts.push_back(drop == 0 ? "top-1 is unchanged"
                              : text("top-1 {} by {:.1f} ± {:.1f} points", drop > 0 ? "falls" : "rises",
                                     std::abs(drop), model.classes->drop_margin()));
  }
  if (model.classes)
    facts.push_back(text("{} of answers agree", percent_text(model.classes->agreement.percent())));
  const auto map = std::ranges::find_if(
      model.outputs, [](const OutputResult& output) { return output.map_rule.has_value(); });
  if (map != model.outputs.end())
    facts.push_back(text("{} of pixels keep their class", percent_text(map->map.pixels.percent())));
  const double sqnr_db = model.worst_sqnr_db();
  facts.push_back(sqnr_db == kIdenticalDb ? "the outputs are identical"
                                          : text("lowest SQNR {}", decibel_text(sqnr_db)));
  return join(facts, "; ");
}

}  // namespace

std::string_view grade_name(Grade grade) {
  constexpr std::array<std::string_view, 3> kNames = {"good", "fair", "poor"};
  return kNames.at(static_cast<size_t>(grade));
}

void judge(ModelResult& model, const CompareOptions& options) {
  // A few answers may all agree, or one differ, by luck.
  const bool by_classes = model.classes && model.classes->agreement.trials >= kFewestAnswers;
  for (const OutputResult& output : model.outputs) {
    std::optional<Grade> by_answers;
    if (by_classes && &output == &model.outputs.front()) by_answers = grade_classes(*model.classes);
    model.grade = std::max(model.grade, grade_output(output, by_answers));
  }
  constexpr std::array<std::string_view, 3> kOutcomes = {"stays close to", "drifts from", "is far from"};
  model.verdict = text("{} {} the reference: {}.", model.name, kOutcomes.at(static_cast<size_t>(model.grade)),
                       evidence(model));

  if (options.min_sqnr && model.worst_sqnr_db() < *options.min_sqnr) {
    model.missed_limits.push_back(text("{} misses --min-sqnr {}: it has {:.2f} dB", model.name,
                                       *options.min_sqnr, model.worst_sqnr_db()));
  }
  if (options.max_drop && model.classes && model.classes->drop() > *options.max_drop) {
    model.missed_limits.push_back(text("{} misses --max-drop {}: it loses {:.2f} points", model.name,
                                       *options.max_drop, model.classes->drop()));
  }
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
