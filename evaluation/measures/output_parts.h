// Outputs that join unlike quantities, which are measured one by one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "evaluation/measures/deviation.h"

namespace qport {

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

}  // namespace qport
