// A classifier: one row of scores for each sample, or the class itself.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "evaluation/labels/class_labels.h"
#include "evaluation/tasks/tasks.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr GradeBounds kSameClassBounds = {.good_from = 90, .poor_below = 70};
constexpr int64_t kFewestAnswersToTrust = 20;  // a dozen have all agreed in a model that changed one in five
constexpr double kFairTop1Drop = 1;            // points
constexpr double kPoorTop1Drop = 5;
constexpr double kNearTie = 0.05;  // of the top score's lead over the mean
constexpr int64_t kFewTopClasses = 5;

// Of equal scores, the earlier class comes first.
bool in_top_k(std::span<const float> scores, int64_t label, int64_t k) {
  if (std::isnan(scores[label])) return false;
  int64_t ahead = 0;
  for (int64_t index = 0; index < std::ssize(scores); ++index)
    ahead += scores[index] > scores[label] || (scores[index] == scores[label] && index < label) ? 1 : 0;
  return ahead < k;
}

bool is_near_tie(std::span<const float> scores, int64_t top, int64_t other) {
  const double mean = std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(scores.size());
  return scores[top] - scores[other] <= kNearTie * (scores[top] - mean);
}

class ClassesTask : public Task {
 public:
  ClassesTask(size_t output, std::optional<int64_t> classes, ClassLabels labels)
      : output_(output), classes_(classes), labels_(std::move(labels)) {}

  std::string description() const override {
    return classes_ ? text("scores of {} classes", *classes_) : "the number of a class";
  }
  bool reads(size_t output) const override { return output == output_; }

  SampleOutcome compare(const SampleAnswers& sample) const override {
    const Record record = record_of(sample);
    return {record.expected == record.actual ? 0.0 : (record.near_tie ? 1 : 2), record};
  }

  TaskFigures summarize(std::span<const SampleOutcome> outcomes) const override {
    Proportion same;
    Proportion same_or_tied;
    std::set<int64_t> answers;
    for (const SampleOutcome& outcome : outcomes) {
      const auto& record = std::any_cast<const Record&>(outcome.record);
      same.add(record.expected == record.actual);
      same_or_tied.add(record.expected == record.actual || record.near_tie);
      answers.insert(record.expected);
    }
    TaskFigures figures = {.agreement_title = "Agreement",
                           .agreement = same.estimate(),
                           .evidence = text("{:.1f}% of answers agree", same.percent())};
    // Any rounding turns near ties, so they do not make a model poor.
    Judgement judgement = judge_figure(same.estimate(), kSameClassBounds);
    if (judgement.grade == Grade::Poor && same_or_tied.percent() >= kSameClassBounds.poor_below)
      judgement = {Grade::Fair, false};
    if (same.trials < kFewestAnswersToTrust && judgement.grade != Grade::Poor) judgement.settled = false;
    add_scores(outcomes, figures);
    if (figures.drop && !figures.label_fault)
      judgement = worse_of(judgement, judge_drop(*figures.drop, kFairTop1Drop, kPoorTop1Drop));
    // The largest of a row of coordinates is always the same one, however wrong they are.
    if (answers.size() > 1 || judgement.grade == Grade::Poor) figures.judgement = judgement;
    return figures;
  }

  Illustration illustrate(const SampleAnswers& sample) const override {
    const Record record = record_of(sample);
    return {.label = record.label ? class_name(labels_.names, *record.label) : "",
            .expected = class_name(labels_.names, record.expected),
            .actual = class_name(labels_.names, record.actual)};
  }

 private:
  struct Record {
    int64_t expected = 0;
    int64_t actual = 0;
    bool near_tie = false;  // in the reference, between those two
    std::optional<int64_t> label;
    bool expected_in_top5 = false;
    bool actual_in_top5 = false;
  };

  int64_t answer_in(std::span<const float> output) const {
    return classes_ ? std::ranges::max_element(output) - output.begin() : truncate_to_integer(output.front());
  }

  Record record_of(const SampleAnswers& sample) const {
    const std::span<const float> expected = sample.expected[output_].values<float>();
    const std::span<const float> actual = sample.actual[output_].values<float>();
    Record record = {.expected = answer_in(expected), .actual = answer_in(actual)};
    if (!labels_.of_rows.empty()) record.label = labels_.of_rows[sample.row];
    if (!classes_) return record;
    record.near_tie = is_near_tie(expected, record.expected, record.actual);
    record.expected_in_top5 = record.label && in_top_k(expected, *record.label, kFewTopClasses);
    record.actual_in_top5 = record.label && in_top_k(actual, *record.label, kFewTopClasses);
    return record;
  }

  void add_scores(std::span<const SampleOutcome> outcomes, TaskFigures& figures) const {
    PairedScores top1;
    PairedScores top5;
    std::vector<LabelledAnswer> answers;
    for (const SampleOutcome& outcome : outcomes) {
      const auto& record = std::any_cast<const Record&>(outcome.record);
      if (!record.label) continue;
      top1.add(record.expected == record.label, record.actual == record.label);
      top5.add(record.expected_in_top5, record.actual_in_top5);
      answers.push_back({*record.label, record.expected});
    }
    if (answers.empty()) return;
    figures.scores = {{"top1", "Top-1", "top-1", top1.reference.estimate(), top1.model.estimate()}};
    if (classes_)
      figures.scores.push_back({"top5", "Top-5", "top-5", top5.reference.estimate(), top5.model.estimate()});
    figures.drop = top1.drop();
    figures.label_fault = find_label_fault(answers, labels_.names);
  }

  size_t output_;
  std::optional<int64_t> classes_;  // nothing if the output is the class itself
  ClassLabels labels_;
};

// A detector's best scores, for one.
bool is_ranked_list(const TaskClues& clues, size_t output) {
  constexpr int64_t kLongerThanChanceSorts = 8;
  return clues.output(output).elements() > kLongerThanChanceSorts &&
         std::ranges::all_of(clues.examples, [&](const SampleAnswers& example) {
           return std::ranges::is_sorted(example.expected[output].values<float>(), std::greater<>());
         });
}

}  // namespace

std::unique_ptr<Task> recognize_classes(const TaskClues& clues) {
  const bool insisted = clues.declared || clues.options.labels;
  for (size_t output = 0; output < (insisted ? clues.outputs() : 1); ++output) {
    const int64_t size = clues.output(output).elements();
    const bool given = clues.holds_integers(output);
    const bool scores = clues.is_one_row(output) && (insisted || !is_ranked_list(clues, output));
    if (given ? size != 1 : !scores) continue;
    const std::optional<int64_t> classes = given ? std::nullopt : std::optional(size);
    return std::make_unique<ClassesTask>(
        output, classes,
        find_class_labels(clues.samples, clues.options.labels, {classes, clues.model.metadata.class_names}));
  }
  return nullptr;
}

}  // namespace qport
