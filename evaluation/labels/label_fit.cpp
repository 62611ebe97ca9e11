#include "evaluation/labels/label_fit.h"

#include <algorithm>
#include <map>
#include <set>

#include "evaluation/measures/estimate.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr int64_t kFewestToJudgeLabels = 10;
constexpr double kUselessPercent = 25;
constexpr double kUselessKappa = 0.25;
// A real model confuses a few classes with their neighbours, but not this much of the data.
constexpr double kMostDisplacedPercent = 5;

Proportion share_right(std::span<const LabelledAnswer> answers, int64_t shift) {
  Proportion right;
  for (const auto& [label, answer] : answers) right.add(answer == label + shift);
  return right;
}

std::optional<LabelFault> shifted_labels(std::span<const LabelledAnswer> answers) {
  const Estimate right = share_right(answers, 0).estimate();
  for (const bool higher : {true, false}) {
    const Estimate shifted = share_right(answers, higher ? 1 : -1).estimate();
    if (shifted.low < std::max(right.high, 2 * kUselessPercent)) continue;
    return LabelFault{
        LabelFault::Kind::Shifted,
        text("Its class is the label's for {:.1f}%, but would be for {:.1f}% if every label were one {}.",
             right.value, shifted.value, higher ? "higher" : "lower"),
        higher ? "The model may count a background class first. Add 1 to each label."
               : "The labels may count from 1. Subtract 1 from each."};
  }
  return std::nullopt;
}

// Labels whose samples the reference clearly takes for one other class, as when folders sort in another
// order.
std::optional<LabelFault> displaced_labels(std::span<const LabelledAnswer> answers,
                                           const std::vector<std::string>& names) {
  std::map<int64_t, std::map<int64_t, int64_t>> counts;  // by label, then by answer
  for (const auto& [label, answer] : answers) ++counts[label][answer];
  Proportion displaced = {.trials = std::ssize(answers)};
  std::map<int64_t, int64_t> label_by_answer;
  for (const auto& [label, of_label] : counts) {
    int64_t samples = 0;
    for (const auto& [answer, count] : of_label) samples += count;
    for (const auto& [answer, count] : of_label) {
      // A class that no label has needs less: the folder then mixes two classes.
      const double clearly = counts.contains(answer) ? 50 : 30;
      if (answer == label || Proportion{count, samples}.estimate().low <= clearly) continue;
      // A model that gives one answer to everything is at fault itself.
      if (label_by_answer.emplace(answer, label).second) displaced.hits += count;
    }
  }
  if (displaced.percent() < kMostDisplacedPercent) return std::nullopt;
  const auto [answer, label] = *label_by_answer.begin();
  return LabelFault{LabelFault::Kind::Mismatched,
                    text("The labels do not number the classes as the model does: many samples of class {} "
                         "('{}') get class {}{}.",
                         label, class_name(names, label), answer,
                         label_by_answer.size() > 1
                             ? text(", and {} more class(es) are displaced", label_by_answer.size() - 1)
                             : ""),
                    "Class folders count in sorted order. Name them by the model's class numbers, or give "
                    "those with --labels."};
}

// Cohen's: how much of the way from guessing to always being right the reference comes.
double kappa_of(std::span<const LabelledAnswer> answers) {
  std::map<int64_t, double> labelled;
  std::map<int64_t, double> answered;
  const double each = 1 / static_cast<double>(answers.size());
  for (const auto& [label, answer] : answers) {
    labelled[label] += each;
    answered[answer] += each;
  }
  if (labelled.size() == 1) return 1;  // one class cannot be told from a guess
  double by_chance = 0;
  for (const auto& [label, share] : labelled) by_chance += share * answered[label];
  return (share_right(answers, 0).percent() / 100 - by_chance) / (1 - by_chance);
}

}  // namespace

std::string class_name(const std::vector<std::string>& names, int64_t label) {
  return label >= 0 && label < std::ssize(names) ? names[label] : std::to_string(label);
}

LabelFault poor_reference(std::string_view score, double percent) {
  return {LabelFault::Kind::PoorReference,
          text("Its {} is only {:.1f}%, before any quantization.", score, percent),
          "Check that the labels are those of these samples and of this model's classes, and that the "
          "samples are prepared as in training."};
}

std::optional<LabelFault> find_label_fault(std::span<const LabelledAnswer> answers,
                                           const std::vector<std::string>& names) {
  if (std::ssize(answers) < kFewestToJudgeLabels) return std::nullopt;
  if (std::optional<LabelFault> fault = shifted_labels(answers)) return fault;
  if (std::optional<LabelFault> fault = displaced_labels(answers, names)) return fault;
  const double right = share_right(answers, 0).percent();
  if (right > kUselessPercent && kappa_of(answers) > kUselessKappa) return std::nullopt;
  return poor_reference("share of right classes", right);
}

}  // namespace qport
