#include "evaluation/measures/average_precision.h"

#include <algorithm>
#include <optional>

namespace qport {
namespace {

constexpr int64_t kRecallSteps = 100;

double overlap_at(size_t step) { return 0.5 + 0.05 * static_cast<double>(step); }

// The true box of its class that the detection overlaps most, if that is enough and it is not yet taken.
std::optional<size_t> best_match(std::span<const TrueBox> truth, const std::vector<bool>& taken,
                                 const Detection& detection, double least) {
  std::optional<size_t> best;
  for (size_t index = 0; index < truth.size(); ++index) {
    if (truth[index].crowd || taken[index] || truth[index].label != detection.label) continue;
    if (const double found = overlap(truth[index].box, detection.box); found >= least) {
      least = found;
      best = index;
    }
  }
  return best;
}

bool lies_in_crowd(std::span<const TrueBox> truth, const Detection& detection, double least) {
  return std::ranges::any_of(truth, [&](const TrueBox& region) {
    return region.crowd && region.label == detection.label &&
           shared_area(region.box, detection.box) >= least * detection.box.area();
  });
}

}  // namespace

MatchedBoxes match_boxes(std::span<const TrueBox> truth, std::span<const Detection> detections) {
  MatchedBoxes matched;
  for (const TrueBox& box : truth) {
    if (!box.crowd) matched.true_labels.push_back(box.label);
  }
  for (const Detection& detection : detections)
    matched.found.push_back({detection.label, detection.confidence});
  for (size_t step = 0; step < MatchedBoxes::kOverlaps; ++step) {
    std::vector<bool> taken(truth.size());
    for (size_t index = 0; index < detections.size(); ++index) {
      const std::optional<size_t> match = best_match(truth, taken, detections[index], overlap_at(step));
      if (match) taken[*match] = true;
      matched.found[index].right[step] = match.has_value();
      matched.found[index].in_crowd[step] =
          !match && lies_in_crowd(truth, detections[index], overlap_at(step));
    }
  }
  return matched;
}

void RankedBoxes::add_picture(const MatchedBoxes& matched) {
  for (const MatchedBoxes::Found& found : matched.found)
    classes_[found.label].found.emplace_back(found, pictures_);
  for (const int64_t label : matched.true_labels) classes_[label].true_in.push_back(pictures_);
  ++pictures_;
}

void RankedBoxes::rank() {
  for (auto& [label, boxes] : classes_)
    std::ranges::stable_sort(boxes.found, std::greater<>(),
                             [](const auto& entry) { return entry.first.confidence; });
}

int64_t RankedBoxes::true_boxes() const {
  int64_t count = 0;
  for (const auto& [label, boxes] : classes_) count += std::ssize(boxes.true_in);
  return count;
}

double RankedBoxes::average_precision(const OfClass& boxes, size_t overlap_step, int64_t wanted,
                                      const SampleFilter& counts_picture) {
  std::vector<double> precisions;  // on finding the first true box, the second, ...
  double tries = 0;
  for (const auto& [found, picture] : boxes.found) {
    if (found.in_crowd[overlap_step] || !counts_picture(picture)) continue;
    ++tries;
    if (found.right[overlap_step]) precisions.push_back(static_cast<double>(precisions.size() + 1) / tries);
  }
  // A level of recall gets the best precision that is reached at it or beyond.
  for (size_t at = precisions.size(); at > 1; --at)
    precisions[at - 2] = std::max(precisions[at - 2], precisions[at - 1]);
  double sum = 0;
  for (int64_t step = 0; step <= kRecallSteps; ++step) {
    const int64_t needed = std::max<int64_t>((step * wanted + kRecallSteps - 1) / kRecallSteps, 1);
    if (needed <= std::ssize(precisions)) sum += precisions[needed - 1];
  }
  return sum / (kRecallSteps + 1);
}

double RankedBoxes::mean_ap(const SampleFilter& counts_picture) const {
  double sum = 0;
  double terms = 0;
  for (const auto& [label, boxes] : classes_) {
    const int64_t wanted = std::ranges::count_if(boxes.true_in, counts_picture);
    if (wanted == 0) continue;
    for (size_t step = 0; step < MatchedBoxes::kOverlaps; ++step, ++terms)
      sum += average_precision(boxes, step, wanted, counts_picture);
  }
  return terms == 0 ? 0 : 100 * sum / terms;
}

}  // namespace qport
