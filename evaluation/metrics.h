// How far one model's outputs are from another's. Every measure streams, and partial sums can be merged.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/array.h"

namespace qport {

// SQNR is held within plus and minus this, so that it is always a finite number. Equal values reach it.
inline constexpr double kIdenticalDb = 200;

double decibels(double signal, double noise);

// The difference between expected and actual values.
struct Deviation {
  double signal = 0;  // sums of squares: of the expected values, the errors and the actual values
  double noise = 0;
  double actual_energy = 0;
  double largest_error = 0;
  int64_t broken = 0;  // pairs that differ and of which one is NaN or infinite; the sums leave them out

  void add(std::span<const float> expected, std::span<const float> actual);
  // Of the real values, in any type and layout. The element counts must be equal.
  void add(const Array& expected, const Array& actual);
  void merge(const Deviation& other);

  double sqnr_db() const { return broken > 0 ? -kIdenticalDb : decibels(signal, noise); }
  double cosine() const;
};

// A slice of an output that holds one kind of quantity.
struct OutputPart {
  int64_t axis = 0;
  int64_t begin = 0;
  int64_t end = 0;
  bool scores = false;  // all of its values are within 0..1

  std::string label() const;  // "[:, :, 4:85]"
  bool operator==(const OutputPart&) const = default;
};

// Finds unlike quantities that share an output, such as boxes in pixels beside scores, where the large
// would hide the loss of the small. Takes the float model's values for one or more samples, and returns
// nothing for an output of one kind.
std::vector<OutputPart> find_parts(std::span<const Array> examples);

// The deviation of one output, whole and in its parts.
struct OutputDeviation {
  OutputDeviation() = default;
  explicit OutputDeviation(std::vector<OutputPart> slices);

  void add(const Array& expected, const Array& actual);
  void merge(const OutputDeviation& other);
  double worst_sqnr_db() const;

  Deviation whole;
  std::vector<OutputPart> parts;
  std::vector<Deviation> of_parts;
};

// The first of the highest scores.
int64_t top_class(std::span<const float> scores);
// Whether fewer than k classes come before the label. Of equal scores, the earlier class comes first.
bool in_top_k(std::span<const float> scores, int64_t label, int64_t k);

inline constexpr double kZ95 = 1.959964;  // standard deviations to each side of a 95% interval

// A share of trials, with its 95% Wilson interval. All three are in percent.
struct Proportion {
  int64_t hits = 0;
  int64_t trials = 0;

  void add(bool hit) { merge({hit ? 1 : 0, 1}); }
  void merge(const Proportion& other);

  double percent() const;
  double lower_bound() const;
  double upper_bound() const;
};

}  // namespace qport
