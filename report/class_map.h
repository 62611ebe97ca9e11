// Outputs that give each pixel a class, and how well two of them agree.
#pragma once

#include <map>
#include <optional>

#include "evaluation/metrics.h"

namespace qport {

// How an output's values become a class for each pixel.
struct ClassMapRule {
  enum class Kind : uint8_t { HighestScore, Threshold, Given };
  Kind kind = Kind::HighestScore;
  int64_t class_axis = 1;
};

// Recognises a segmentation map by a model's input shape and one of its float results: integers, scores for
// several classes, or one mask within 0..1, over a picture of the input's proportions.
std::optional<ClassMapRule> find_class_map(const Shape& input, const Array& output);

struct MapAgreement {
  void add(const ClassMapRule& rule, const Array& expected, const Array& actual);
  void merge(const MapAgreement& other);

  // Intersection over union in percent, averaged over the classes that cover a thousandth of the pixels.
  // Unlike the share of pixels, it shows the loss of small objects on a large background.
  double mean_iou() const;

  Proportion pixels;
  std::map<int64_t, Proportion> overlaps;  // by class: in both maps, of those in either
};

}  // namespace qport
