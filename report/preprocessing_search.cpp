#include "report/preprocessing_search.h"

#include <algorithm>
#include <cmath>

#include "evaluation/running/session_pool.h"
#include "evaluation/samples/preprocess.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

constexpr int64_t kRowsForAll = 32;  // every candidate is tried on a few samples, and the best on more
constexpr int64_t kRowsForFinalists = 192;
constexpr size_t kFinalists = 2;
constexpr double kLeastGain = 5;  // points
constexpr double kLeastDeviations = 2.5;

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

// Whether the top class is right, for each labelled row of an even spread of the samples.
std::vector<bool> try_choice(const ComparedModel& model, const Preprocessing& choice, int64_t rows,
                             SessionPool& pool) {
  const SampleSet samples = model.samples.adapted(model.graph, choice);
  const std::vector<size_t> indices =
      spread_indices(samples.size(), (rows + samples.batch() - 1) / samples.batch());
  std::vector<std::vector<bool>> of_runs(indices.size());
  parallel_for(indices.size(), [&](size_t run, size_t worker) {
    const Array scores = dequantize(pool.run(worker, samples.load(indices[run])).front());
    const std::vector<std::optional<int64_t>> labels = samples.labels(indices[run]);
    const size_t classes = scores.elements() / labels.size();
    for (size_t row = 0; row < labels.size(); ++row) {
      if (const auto label = labels[row])
        of_runs[run].push_back(in_top_k(scores.values<float>().subspan(row * classes, classes), *label, 1));
    }
  });
  std::vector<bool> right;
  for (const std::vector<bool>& of_run : of_runs) right.insert(right.end(), of_run.begin(), of_run.end());
  return right;
}

Proportion share_of(const std::vector<bool>& right) {
  return {std::ranges::count(right, true), std::ssize(right)};
}

// McNemar's test: only the samples on which the two differ tell them apart.
bool is_clearly_better(const std::vector<bool>& after, const std::vector<bool>& before) {
  double differing = 0;
  for (size_t row = 0; row < after.size(); ++row) differing += after[row] != before[row] ? 1 : 0;
  const auto gained = static_cast<double>(share_of(after).hits - share_of(before).hits);
  return gained >= kLeastDeviations * std::sqrt(differing) &&
         share_of(after).percent() >= share_of(before).percent() + kLeastGain;
}

}  // namespace

std::optional<BetterPreprocessing> find_better_preprocessing(const ComparedModel& model,
                                                             const std::string& isa) {
  const Preprocessing& current = model.samples.preprocessing();
  const std::vector<Preprocessing> choices = usual_choices(current);
  SessionPool pool(model.graph, isa, model.samples.size());
  const auto misses = [&](const Preprocessing& choice) {
    return std::ranges::count(try_choice(model, choice, kRowsForAll, pool), false);
  };
  const int64_t own_misses = misses(current);
  std::vector<std::pair<int64_t, size_t>> finalists;  // misses, and the index of the choice
  Progress progress("trying other preprocessing", choices.size());
  for (size_t choice = 0; choice < choices.size(); ++choice, progress.advance()) {
    if (const int64_t missed = misses(choices[choice]); missed <= own_misses)
      finalists.emplace_back(missed, choice);
  }
  if (finalists.empty()) return std::nullopt;
  std::ranges::sort(finalists);
  finalists.resize(std::min(finalists.size(), kFinalists));

  const std::vector<bool> before = try_choice(model, current, kRowsForFinalists, pool);
  std::optional<BetterPreprocessing> best;
  for (const auto& [missed, choice] : finalists) {
    const std::vector<bool> after = try_choice(model, choices[choice], kRowsForFinalists, pool);
    if (is_clearly_better(after, before) && (!best || share_of(after).hits > best->after.hits)) {
      best = {choices[choice], share_of(before), share_of(after)};
    }
  }
  return best;
}

}  // namespace qport
