// A detector. Without labels, the reference's confident boxes stand in for the truth.
#include <algorithm>

#include "evaluation/labels/box_labels.h"
#include "evaluation/tasks/tasks.h"
#include "support/text.h"
#include "vision/box_decoding.h"

namespace qport {
namespace {

constexpr float kConfident = 0.25F;  // Ultralytics' default for showing a box
constexpr double kSameObject = 0.5;  // overlap
constexpr GradeBounds kKeptBoxBounds = {.good_from = 85, .poor_below = 50};
constexpr GradeBounds kBoxMapBounds = {.good_from = 70, .poor_below = 30};
constexpr int64_t kFewestBoxesForMap = 20;
constexpr double kFairMapLoss = 0.05;  // of the reference's own mAP
constexpr double kPoorMapLoss = 0.3;
constexpr double kUselessMap = 5;

// A box whose confidence only crosses the threshold is neither lost nor new, unless it halves.
bool has_counterpart(const Detection& box, std::span<const Detection> others) {
  return std::ranges::any_of(others, [&](const Detection& other) {
    return other.label == box.label && other.confidence >= kConfident / 2 &&
           overlap(other.box, box.box) >= kSameObject;
  });
}

std::span<const Detection> confident(std::span<const Detection> boxes) {
  return {boxes.begin(),
          std::ranges::find_if(boxes, [](const Detection& box) { return box.confidence < kConfident; })};
}

std::vector<std::pair<Detection, Change>> box_changes(std::span<const Detection> expected,
                                                      std::span<const Detection> actual) {
  std::vector<std::pair<Detection, Change>> changes;
  for (const Detection& box : confident(expected))
    changes.emplace_back(box, has_counterpart(box, actual) ? Change::Kept : Change::Lost);
  for (const Detection& box : confident(actual)) {
    if (!has_counterpart(box, expected)) changes.emplace_back(box, Change::New);
  }
  return changes;
}

struct BoxCounts {
  int64_t kept = 0;
  int64_t lost = 0;
  int64_t added = 0;

  void add(Change change) { ++(change == Change::Kept ? kept : (change == Change::Lost ? lost : added)); }
  void merge(const BoxCounts& other) { *this = {kept + other.kept, lost + other.lost, added + other.added}; }
  Proportion unchanged() const { return {kept, kept + lost + added}; }
};

Estimate mean_ap_of(const RankedBoxes& boxes) {
  return jackknife(boxes.pictures(), std::bind_front(&RankedBoxes::mean_ap, &boxes)).held_within(0, 100);
}

class BoxesTask : public Task {
 public:
  BoxesTask(BoxFormat format, std::vector<std::string> names, std::optional<BoxLabels> labels)
      : format_(format), names_(std::move(names)), labels_(std::move(labels)) {}

  std::string description() const override {
    if (format_.label) return "decoded boxes";
    return text("{} boxes of {} class{}", format_.name(), format_.scores.count,
                format_.scores.count == 1 ? "" : "es");
  }

  bool reads(size_t output) const override {
    return output == format_.box.output || output == format_.scores.output ||
           (format_.label && output == format_.label->output);
  }

  SampleOutcome compare(const SampleAnswers& sample) const override {
    const std::vector<Detection> expected = decode(sample.expected, sample.input);
    const std::vector<Detection> actual = decode(sample.actual, sample.input);
    Record record;
    for (const auto& [box, change] : box_changes(expected, actual)) record.counts.add(change);
    std::vector<TrueBox> stand_ins;
    for (const Detection& box : confident(expected)) stand_ins.push_back({box.box, box.label});
    record.against_reference = match_boxes(stand_ins, actual);
    if (const auto truth =
            labels_ ? labels_->in_input(sample.row, *picture_extent(sample.input)) : std::nullopt)
      record.labelled = {match_boxes(*truth, expected), match_boxes(*truth, actual),
                         classes_found(*truth, expected)};
    // Of pictures that lost nothing, those with any box are the ones worth showing.
    const double harm =
        static_cast<double>(record.counts.lost + record.counts.added) + (record.counts.kept > 0 ? 0.5 : 0);
    return {harm, std::move(record)};
  }

  TaskFigures summarize(std::span<const SampleOutcome> outcomes) const override {
    BoxCounts counts;
    RankedBoxes ranked;
    for (const SampleOutcome& outcome : outcomes) {
      const auto& record = std::any_cast<const Record&>(outcome.record);
      counts.merge(record.counts);
      ranked.add_picture(record.against_reference);
    }
    ranked.rank();
    TaskFigures figures = {.agreement_title = "mAP against the reference"};
    Judgement judgement = judge_figure(counts.unchanged().estimate(), kKeptBoxBounds);
    if (counts.unchanged().trials == 0) {
      judgement = {};
      figures.evidence = "neither model finds a confident box";
    } else {
      figures.details = {{"unchanged_boxes", "Confident boxes unchanged", counts.unchanged().estimate()}};
      figures.evidence = text("it keeps {} of {} confident boxes and adds {}", counts.kept,
                              counts.kept + counts.lost, counts.added);
    }
    if (ranked.true_boxes() > 0) {
      figures.agreement = mean_ap_of(ranked);
      figures.evidence += text(", at an mAP of {:.1f} against the reference's", figures.agreement->value);
      if (ranked.true_boxes() >= kFewestBoxesForMap)
        judgement = worse_of(judgement, judge_figure(*figures.agreement, kBoxMapBounds));
    }
    add_scores(outcomes, figures);
    if (figures.drop && !figures.label_fault) {
      const double own = figures.scores.front().reference.value;
      judgement = worse_of(judgement, judge_drop(*figures.drop, kFairMapLoss * own, kPoorMapLoss * own));
    }
    // Boxes say nothing about the keypoints or mask coefficients that follow the scores.
    const bool holds_more =
        !format_.label && format_.scores.first + format_.scores.count < format_.scores.width;
    if (holds_more && judgement.grade != Grade::Poor) judgement.settled = false;
    figures.judgement = judgement;
    return figures;
  }

  Illustration illustrate(const SampleAnswers& sample) const override {
    Illustration shown;
    BoxCounts counts;
    for (const auto& [found, change] :
         box_changes(decode(sample.expected, sample.input), decode(sample.actual, sample.input))) {
      counts.add(change);
      shown.boxes.push_back({found.box, change,
                             text("{}{}: {:.2f}", names_.empty() ? "class " : "",
                                  class_name(names_, found.label), found.confidence)});
    }
    shown.summary = text("{} kept, {} lost, {} new", counts.kept, counts.lost, counts.added);
    return shown;
  }

 private:
  struct Record {
    struct Labelled {
      MatchedBoxes expected;
      MatchedBoxes actual;
      std::vector<LabelledAnswer> classes;
    };

    BoxCounts counts;
    MatchedBoxes against_reference;
    std::optional<Labelled> labelled;
  };

  std::vector<Detection> decode(DetectorOutputs outputs, const Array& input) const {
    return decode_boxes(format_, outputs, *picture_extent(input));
  }

  // What the reference calls each true object that it finds.
  static std::vector<LabelledAnswer> classes_found(std::span<const TrueBox> truth,
                                                   std::span<const Detection> expected) {
    std::vector<LabelledAnswer> answers;
    const std::span<const Detection> found = confident(expected);
    for (const TrueBox& object : truth) {
      const auto match = std::ranges::find_if(
          found, [&](const Detection& box) { return overlap(box.box, object.box) >= kSameObject; });
      if (match != found.end()) answers.push_back({object.label, match->label});
    }
    return answers;
  }

  void add_scores(std::span<const SampleOutcome> outcomes, TaskFigures& figures) const {
    RankedBoxes expected;
    RankedBoxes actual;
    std::vector<LabelledAnswer> classes;
    for (const SampleOutcome& outcome : outcomes) {
      const std::optional<Record::Labelled>& labelled = std::any_cast<const Record&>(outcome.record).labelled;
      if (!labelled) continue;
      expected.add_picture(labelled->expected);
      actual.add_picture(labelled->actual);
      classes.insert(classes.end(), labelled->classes.begin(), labelled->classes.end());
    }
    if (expected.pictures() == 0) return;
    expected.rank();
    actual.rank();
    figures.scores = {{"map", "mAP", "mAP", mean_ap_of(expected), mean_ap_of(actual)}};
    figures.drop = jackknife(expected.pictures(), [&](const SampleFilter& counts) {
      return expected.mean_ap(counts) - actual.mean_ap(counts);
    });
    figures.label_fault = find_label_fault(classes, names_);
    if (const double own = figures.scores.front().reference.value; !figures.label_fault && own < kUselessMap)
      figures.label_fault = poor_reference("mAP", own);
  }

  BoxFormat format_;
  std::vector<std::string> names_;
  std::optional<BoxLabels> labels_;
};

}  // namespace

std::unique_ptr<Task> recognize_boxes(const TaskClues& clues) {
  const std::optional<Extent> input = picture_extent(clues.examples.front().input);
  if (!input) return nullptr;
  std::vector<std::vector<Array>> outputs;
  for (const SampleAnswers& example : clues.examples) {
    if (example.input.shape() == clues.examples.front().input.shape()) outputs.push_back(example.expected);
  }
  const std::vector<std::string>& names = clues.model.metadata.class_names;
  std::optional<int64_t> classes = names.empty() ? std::nullopt : std::optional(std::ssize(names));
  const std::optional<BoxFormat> format = recognize_box_format(outputs, *input, {clues.declared, classes});
  if (!format) return nullptr;
  if (!format->label) classes = format->scores.count;
  std::optional<BoxLabels> labels;
  if (clues.options.labels)
    labels.emplace(*clues.options.labels, clues.samples, ModelClasses{classes, names});
  return std::make_unique<BoxesTask>(*format, names, std::move(labels));
}

}  // namespace qport
