// Segmentation: a class for each pixel, as scores, as one mask to be thresholded, or as the class itself.
#include <algorithm>
#include <cmath>

#include "evaluation/measures/map_agreement.h"
#include "evaluation/tasks/tasks.h"
#include "support/text.h"

namespace qport {
namespace {

// With two classes, a model that finds nothing still has nearly 50 from the background.
constexpr GradeBounds kMeanIouBounds = {.good_from = 85, .poor_below = 60};
constexpr int64_t kSmallestMapSide = 8;
constexpr int64_t kCoarsestMapStride = 8;
constexpr size_t kMostOutputsOfSegmenter = 2;  // a detector's many heads are maps too, but not of classes
constexpr double kLeastCoherentPercent =
    80;  // of neighbours with one class; features and heat maps have fewer
constexpr double kLeastDecidedPercent = 70;  // of a mask's values that are clearly in or out

struct ClassMap {
  size_t output = 0;
  size_t rows_axis = 0;
  std::optional<int64_t> class_axis;
  std::optional<float> threshold;  // with neither of these, the values are the classes

  Extent size_of(const Array& values) const {
    return {values.shape()[rows_axis], values.shape()[rows_axis + 1]};
  }

  std::vector<int64_t> classes_in(const std::vector<Array>& outputs) const {
    const std::span<const float> values = outputs[output].values<float>();
    if (!class_axis) {
      std::vector<int64_t> classes;
      for (const float value : values)
        classes.push_back(threshold ? int64_t{value > *threshold} : truncate_to_integer(value));
      return classes;
    }
    const AxisSplit split = split_at(outputs[output].shape(), *class_axis);
    std::vector<int64_t> classes(split.outer * split.inner);
    for (int64_t pixel = 0; pixel < std::ssize(classes); ++pixel) {
      const float* scores = &values[pixel / split.inner * split.size * split.inner + pixel % split.inner];
      int64_t& best = classes[pixel];
      for (int64_t other = 1; other < split.size; ++other) {
        if (scores[other * split.inner] > scores[best * split.inner]) best = other;
      }
    }
    return classes;
  }
};

Change change_of_pixel(int64_t expected, int64_t actual) {
  constexpr int64_t kBackground = 0;
  if (expected == actual) return expected == kBackground ? Change::Nothing : Change::Kept;
  if (expected == kBackground) return Change::New;
  return actual == kBackground ? Change::Lost : Change::OtherClass;
}

class MaskTask : public Task {
 public:
  explicit MaskTask(std::vector<ClassMap> maps) : maps_(std::move(maps)) {}

  std::string description() const override {
    return maps_.front().threshold ? "a mask" : "a class for each pixel";
  }
  bool reads(size_t output) const override {
    return std::ranges::count(maps_, output, &ClassMap::output) > 0;
  }

  SampleOutcome compare(const SampleAnswers& sample) const override {
    Record record(maps_.size());
    for (size_t map = 0; map < maps_.size(); ++map)
      record[map].add(maps_[map].classes_in(sample.expected), maps_[map].classes_in(sample.actual));
    const double changed = 100 - record.front().pixels.percent();
    return {changed, std::move(record)};
  }

  TaskFigures summarize(std::span<const SampleOutcome> outcomes) const override {
    TaskFigures figures = {.agreement_title = "Mean IoU"};
    for (size_t map = 0; map < maps_.size(); ++map) {
      const auto merged = [&](const SampleFilter& counts) {
        MapAgreement sum;
        for (size_t sample = 0; sample < outcomes.size(); ++sample) {
          if (counts(sample)) sum.merge(std::any_cast<const Record&>(outcomes[sample].record)[map]);
        }
        return sum;
      };
      const MapAgreement all = merged([](size_t /*sample*/) { return true; });
      const std::vector<int64_t> classes = all.main_classes();
      const Estimate mean_iou = jackknife(outcomes.size(), [&](const SampleFilter& counts) {
                                  return merged(counts).mean_iou(classes);
                                }).held_within(0, 100);
      figures.maps[maps_[map].output] = {all.pixels.percent(), mean_iou.value};
      if (figures.agreement && figures.agreement->value <= mean_iou.value) continue;
      figures.agreement = mean_iou;
      figures.evidence = text("mean IoU is {:.1f}%, and {:.1f}% of pixels keep their class", mean_iou.value,
                              all.pixels.percent());
      if (classes.size() > 1) figures.judgement = judge_figure(mean_iou, kMeanIouBounds);
    }
    return figures;
  }

  Illustration illustrate(const SampleAnswers& sample) const override {
    const ClassMap& map = maps_.front();
    const std::vector<int64_t> expected = map.classes_in(sample.expected);
    const std::vector<int64_t> actual = map.classes_in(sample.actual);
    Illustration shown = {.map_size = map.size_of(sample.expected[map.output])};
    Proportion changed;
    for (size_t pixel = 0; pixel < expected.size(); ++pixel) {
      shown.map.push_back(change_of_pixel(expected[pixel], actual[pixel]));
      changed.add(expected[pixel] != actual[pixel]);
    }
    shown.summary = text("{:.2f}% of pixels changed", changed.percent());
    return shown;
  }

 private:
  using Record = std::vector<MapAgreement>;  // for each map

  std::vector<ClassMap> maps_;
};

// Of the input's size, or a fraction of it.
bool covers_picture(Extent map, Extent input) {
  if (map.height < kSmallestMapSide || map.width < kSmallestMapSide) return false;
  if (map.height > input.height || map.height * kCoarsestMapStride < input.height) return false;
  return std::abs(map.height * input.width - map.width * input.height) <= std::max(input.height, input.width);
}

// Two neighbouring axes cover the picture, and at most one other is longer than 1.
std::optional<ClassMap> map_by_shape(size_t output, const Shape& shape, Extent input, bool declared) {
  if (shape.size() < 2 || element_count(shape) == 0) return std::nullopt;
  for (size_t last = shape.size() - 1; last > 0; --last) {
    const Extent size = {shape[last - 1], shape[last]};
    if (!covers_picture(size, input) && !(declared && size.height * input.width == size.width * input.height))
      continue;
    ClassMap map = {output, last - 1};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis != last && axis != last - 1 && shape[axis] > 1) map.class_axis = axis;
    }
    if (element_count(shape) == size.height * size.width * (map.class_axis ? shape[*map.class_axis] : 1))
      return map;
  }
  return std::nullopt;
}

bool is_coherent(const TaskClues& clues, const ClassMap& map) {
  Proportion alike;
  for (const SampleAnswers& example : clues.examples) {
    const std::vector<int64_t> classes = map.classes_in(example.expected);
    for (size_t pixel = 1; pixel < classes.size(); ++pixel) alike.add(classes[pixel] == classes[pixel - 1]);
  }
  return alike.percent() >= kLeastCoherentPercent;
}

// A mask's probabilities lie near 0 and 1, and its logits far from 0. Depths and gray pictures do neither.
bool is_decided(const TaskClues& clues, size_t output, bool probabilities) {
  constexpr float kClearProbability = 0.4F;  // from a half; the same as a logit of 2.2
  constexpr float kClearLogit = 2.2F;
  Proportion decided;
  Proportion background;
  for (const SampleAnswers& example : clues.examples) {
    for (const float value : example.expected[output].values<float>()) {
      decided.add(probabilities ? std::abs(value - 0.5F) > kClearProbability : std::abs(value) > kClearLogit);
      background.add(value < -kClearLogit);
    }
  }
  constexpr double kLeastBackgroundPercent = 10;
  return decided.percent() >= kLeastDecidedPercent &&
         (probabilities || background.percent() >= kLeastBackgroundPercent);
}

// Heat maps lie within 0..1 like probabilities, but their highest channel means nothing where all are low.
bool holds_heat_maps(const TaskClues& clues, const ClassMap& map) {
  constexpr float kSlack = 0.25F;
  const Array& scores = clues.output(map.output);
  double sum = 0;
  for (const float value : scores.values<float>()) sum += value;
  const int64_t pixels = scores.elements() / scores.shape()[*map.class_axis];
  return clues.all_within(map.output, -kSlack, 1 + kSlack) &&
         std::abs(sum / static_cast<double>(pixels) - 1) > 0.05;
}

std::optional<ClassMap> find_class_map(const TaskClues& clues, size_t output, Extent input) {
  std::optional<ClassMap> map = map_by_shape(output, clues.output(output).shape(), input, clues.declared);
  if (!map || clues.holds_integers(output)) return map && !map->class_axis ? map : std::nullopt;
  const bool probabilities = clues.all_within(output, 0, 1);
  if (!map->class_axis) map->threshold = probabilities ? 0.5F : 0;
  if (clues.declared) return map;
  const bool plausible =
      map->class_axis ? !holds_heat_maps(clues, *map) : is_decided(clues, output, probabilities);
  return plausible && is_coherent(clues, *map) ? map : std::nullopt;
}

}  // namespace

std::unique_ptr<Task> recognize_mask(const TaskClues& clues) {
  const std::optional<Extent> input = picture_extent(clues.examples.front().input);
  if (!input) return nullptr;
  std::vector<ClassMap> maps;
  bool all_alike = true;  // as U2-Net's seven are
  for (size_t output = 0; output < clues.outputs(); ++output) {
    all_alike &= clues.output(output).shape() == clues.output(0).shape();
    if (const std::optional<ClassMap> map = find_class_map(clues, output, *input)) maps.push_back(*map);
  }
  if (maps.empty() || (clues.outputs() > kMostOutputsOfSegmenter && !all_alike && !clues.declared))
    return nullptr;
  return std::make_unique<MaskTask>(std::move(maps));
}

}  // namespace qport
