#include "report/preprocessing_search.h"

#include <algorithm>
#include <map>

#include "evaluation/samples/preprocess.h"

namespace qport {
namespace {

constexpr int64_t kRowsForAll = 32;  // every candidate is tried on a few samples, and the best on more
constexpr int64_t kRowsForFinalists = 192;
constexpr size_t kFinalists = 2;
constexpr double kLeastGain = 5;  // points
// Of a dozen choices one may look better by luck, so it must be so by more than its 95% margin.
constexpr double kLeastMargins = 1.25;

std::vector<Preprocessing> usual_choices(const Preprocessing& current) {
  std::vector<Preprocessing> choices;
  const bool gray = current.color == ColorOrder::Gray;
  for (const ColorOrder color :
       gray ? std::vector{ColorOrder::Gray} : std::vector{ColorOrder::Rgb, ColorOrder::Bgr}) {
    const auto add = [&](std::vector<float> mean, std::vector<float> deviation) {
      const Preprocessing choice =
          overlay({.color = color, .mean = std::move(mean), .deviation = std::move(deviation)}, current);
      if (choice != current && std::ranges::count(choices, choice) == 0) choices.push_back(choice);
    };
    add(current.mean, current.deviation);
    add({0}, {255});
    add({127.5F}, {127.5F});
    add({0}, {1});
    if (gray) continue;
    const Preprocessing imagenet = imagenet_preset(color);
    add(imagenet.mean, imagenet.deviation);
    add(imagenet.mean, {1});  // as Caffe's models take it
  }
  return choices;
}

}  // namespace

std::optional<BetterPreprocessing> find_better_preprocessing(const ComparedModel& model,
                                                             const Examiner& examiner,
                                                             const Batches& batches) {
  const auto try_on = [&](const std::vector<Preprocessing>& choices, int64_t rows) {
    std::vector<SampleSet> sets;
    for (const Preprocessing& choice : choices) sets.push_back(model.samples.adapted(model.graph, choice));
    std::vector<Examinee> variants;
    for (const SampleSet& samples : sets) variants.push_back({model.name, &model.graph, &samples});
    const int64_t batch = model.samples.batch();
    const std::vector<Measurement> measured =
        examiner.measure(variants, spread_over(batches, (rows + batch - 1) / batch));
    std::multimap<double, std::pair<Preprocessing, TaskFigures>> no_worse;  // by their drop
    for (size_t index = 0; index < choices.size(); ++index) {
      const TaskFigures& figures = measured[index].task;
      if (figures.drop && figures.drop->value <= 0)
        no_worse.emplace(figures.drop->value, std::pair(choices[index], figures));
    }
    return no_worse;
  };
  std::vector<Preprocessing> finalists;
  for (const auto& [drop, tried] : try_on(usual_choices(model.samples.preprocessing()), kRowsForAll)) {
    if (finalists.size() < kFinalists) finalists.push_back(tried.first);
  }
  if (finalists.empty()) return std::nullopt;
  for (const auto& [drop, tried] : try_on(finalists, kRowsForFinalists)) {
    const auto& [choice, figures] = tried;
    if (-drop >= std::max(kLeastGain, kLeastMargins * figures.drop->margin()))
      return BetterPreprocessing{choice, figures.scores.front()};
  }
  return std::nullopt;
}

}  // namespace qport
