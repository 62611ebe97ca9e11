#include "evaluation/measures/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace qport {
namespace {

constexpr double kZ95 = 1.959964;  // standard deviations to each side of a 95% interval
constexpr size_t kJackknifeGroups = 20;

// The first terms of the Cornish-Fisher series for Student's t. From 3 degrees on they are within 4%.
double t95(double degrees) { return kZ95 + 2.372 / degrees + 2.823 / (degrees * degrees); }

}  // namespace

Estimate Estimate::held_within(double lowest, double highest) const {
  return {std::clamp(value, lowest, highest), std::clamp(low, lowest, highest),
          std::clamp(high, lowest, highest), samples};
}

void Proportion::merge(const Proportion& other) {
  hits += other.hits;
  trials += other.trials;
}

double Proportion::percent() const {
  return trials == 0 ? 0 : 100 * static_cast<double>(hits) / static_cast<double>(trials);
}

Estimate Proportion::estimate() const {
  if (trials == 0) return {.high = 100};
  const auto n = static_cast<double>(trials);
  const double p = static_cast<double>(hits) / n;
  const double centre = p + kZ95 * kZ95 / (2 * n);
  const double spread = kZ95 * std::sqrt(p * (1 - p) / n + kZ95 * kZ95 / (4 * n * n));
  const double to_percent = 100 / (1 + kZ95 * kZ95 / n);
  return Estimate{percent(), (centre - spread) * to_percent, (centre + spread) * to_percent, trials}
      .held_within(0, 100);
}

void PairedScores::add(bool reference_is_right, bool model_is_right) {
  reference.add(reference_is_right);
  model.add(model_is_right);
  differing += reference_is_right != model_is_right ? 1 : 0;
}

// Both models saw the same samples, so only those on which they differ add uncertainty. Agresti and Min's
// half a sample in each cell keeps the margin above zero when there are none.
Estimate PairedScores::drop() const {
  const double points = Proportion{reference.hits - model.hits, model.trials}.percent();
  const auto samples = static_cast<double>(model.trials + 2);
  const auto net = static_cast<double>(reference.hits - model.hits);
  const double margin =
      100 * kZ95 * std::sqrt(static_cast<double>(differing + 1) - net * net / samples) / samples;
  return {points, points - margin, points + margin, model.trials};
}

Estimate jackknife(size_t samples, const std::function<double(const SampleFilter&)>& figure) {
  const double value = figure([](size_t /*sample*/) { return true; });
  const size_t groups = std::min(samples, kJackknifeGroups);
  if (groups < 2) return {.value = value, .samples = static_cast<int64_t>(samples)};
  std::vector<double> without(groups);
  for (size_t group = 0; group < groups; ++group)
    without[group] = figure([&](size_t sample) { return sample % groups != group; });
  const auto count = static_cast<double>(groups);
  const double mean = std::accumulate(without.begin(), without.end(), 0.0) / count;
  double squares = 0;
  for (const double other : without) squares += (other - mean) * (other - mean);
  const double margin = t95(count - 1) * std::sqrt(squares * (count - 1) / count);
  return {value, value - margin, value + margin, static_cast<int64_t>(samples)};
}

}  // namespace qport
