// How far one model's values are from another's.
#pragma once

#include <cstdint>
#include <span>

#include "evaluation/measures/estimate.h"
#include "ir/array.h"

namespace qport {

// SQNR is held within plus and minus this, so that it is always a finite number. Equal values reach it.
inline constexpr double kIdenticalDb = 200;

double decibels(double signal, double noise);

// The difference between expected and actual values. Partial sums can be merged.
struct Deviation {
  double signal = 0;  // sums of squares: of the expected values, the errors and the actual values
  double noise = 0;
  double actual_energy = 0;
  double largest_error = 0;
  // The sums leave out pairs of which one is NaN or infinite.
  int64_t broken = 0;     // those that differ
  int64_t undefined = 0;  // those that are alike
  int64_t compared = 0;   // all others

  void add(std::span<const float> expected, std::span<const float> actual);
  // Of the real values, in any type and layout. The element counts must be equal.
  void add(const Array& expected, const Array& actual);
  void merge(const Deviation& other);

  // Two outputs that hold nothing but NaN do not agree.
  bool is_broken() const { return broken > 0 || (undefined > 0 && compared == 0); }
  double sqnr_db() const { return is_broken() ? -kIdenticalDb : decibels(signal, noise); }
  double cosine() const;
};

// The SQNR of many samples, in which none can drown the others: one that is far stronger than most is counted
// as if it were scaled down to them. For samples of like strength it is that of their merged deviations.
Estimate sqnr_by_sample(std::span<const Deviation> samples);

}  // namespace qport
