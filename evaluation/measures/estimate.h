// Figures measured on a sample, with their 95% intervals.
#pragma once

#include <cstdint>
#include <functional>

namespace qport {

struct Estimate {
  double value = 0;
  double low = value;
  double high = value;
  int64_t samples = 0;

  double margin() const { return (high - low) / 2; }
  Estimate held_within(double lowest, double highest) const;
};

// A share of trials, in percent.
struct Proportion {
  int64_t hits = 0;
  int64_t trials = 0;

  void add(bool hit) { merge({hit ? 1 : 0, 1}); }
  void merge(const Proportion& other);

  double percent() const;
  Estimate estimate() const;  // with Wilson's interval
};

// How often two models are right on the same samples.
struct PairedScores {
  Proportion reference;
  Proportion model;
  int64_t differing = 0;  // only one of them is right

  void add(bool reference_is_right, bool model_is_right);
  Estimate drop() const;  // in points
};

// Says which samples a figure is to be computed from.
using SampleFilter = std::function<bool(size_t sample)>;

// For a figure that is no simple share, such as mAP. Its interval comes from computing it again with each
// twentieth of the samples left out (the delete-a-group jackknife). One sample alone gives no interval.
Estimate jackknife(size_t samples, const std::function<double(const SampleFilter&)>& figure);

}  // namespace qport
