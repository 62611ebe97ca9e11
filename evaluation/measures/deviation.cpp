#include "evaluation/measures/deviation.h"

#include <algorithm>
#include <cmath>

#include "support/messages.h"

namespace qport {
namespace {

// Four times the energy, or twice the amplitude, that nine samples in ten stay within. Quiet samples are not
// scaled up: a mask of an empty picture has no signal, and its noise does no harm.
double loudest_counted(std::span<const Deviation> samples) {
  constexpr double kHeadroom = 4;
  std::vector<double> signals;
  for (const Deviation& sample : samples) signals.push_back(sample.signal);
  std::ranges::sort(signals);
  const double usual = signals[(signals.size() - 1) * 9 / 10];
  return usual > 0 ? kHeadroom * usual : signals.back();
}

}  // namespace

double decibels(double signal, double noise) {
  if (noise == 0) return kIdenticalDb;
  return std::clamp(10 * std::log10(signal / noise), -kIdenticalDb, kIdenticalDb);
}

void Deviation::add(std::span<const float> expected, std::span<const float> actual) {
  require(expected.size() == actual.size(), "cannot compare {} values with {}", expected.size(),
          actual.size());
  Deviation sum;
  for (size_t index = 0; index < expected.size(); ++index) {
    const double wanted = expected[index];
    const double got = actual[index];
    const double error = std::abs(wanted - got);
    if (!std::isfinite(error)) {
      const bool alike = wanted == got || (std::isnan(wanted) && std::isnan(got));
      ++(alike ? sum.undefined : sum.broken);
      continue;
    }
    ++sum.compared;
    sum.signal += wanted * wanted;
    sum.actual_energy += got * got;
    sum.noise += error * error;
    sum.largest_error = std::max(sum.largest_error, error);
  }
  merge(sum);
}

void Deviation::add(const Array& expected, const Array& actual) {
  add(dequantize(expected).values<float>(), dequantize(actual).values<float>());
}

void Deviation::merge(const Deviation& other) {
  signal += other.signal;
  noise += other.noise;
  actual_energy += other.actual_energy;
  largest_error = std::max(largest_error, other.largest_error);
  broken += other.broken;
  undefined += other.undefined;
  compared += other.compared;
}

double Deviation::cosine() const {
  if (noise == 0) return is_broken() ? 0 : 1;
  if (signal == 0 || actual_energy == 0) return 0;
  return std::clamp((signal + actual_energy - noise) / (2 * std::sqrt(signal * actual_energy)), -1.0, 1.0);
}

Estimate sqnr_by_sample(std::span<const Deviation> samples) {
  Deviation all;
  for (const Deviation& sample : samples) all.merge(sample);
  if (all.is_broken() || all.noise == 0) return {.value = all.sqnr_db(), .samples = std::ssize(samples)};
  const double loudest = loudest_counted(samples);
  const auto sqnr_of = [&](const SampleFilter& counts) {
    double signal = 0;
    double noise = 0;
    for (size_t index = 0; index < samples.size(); ++index) {
      if (!counts(index)) continue;
      const Deviation& sample = samples[index];
      const double weight = sample.signal > loudest ? loudest / sample.signal : 1;
      signal += weight * sample.signal;
      noise += weight * sample.noise;
    }
    return decibels(signal, noise);
  };
  return jackknife(samples.size(), sqnr_of).held_within(-kIdenticalDb, kIdenticalDb);
}

}  // namespace qport
