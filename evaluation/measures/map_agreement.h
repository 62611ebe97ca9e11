// How well two maps that give each pixel a class agree.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "evaluation/measures/estimate.h"

namespace qport {

struct MapAgreement {
  void add(std::span<const int64_t> expected, std::span<const int64_t> actual);
  void merge(const MapAgreement& other);

  // The classes that cover a thousandth of the pixels. Where there is only one besides the background, it is
  // what the model is for, and a hundred pixels are enough.
  std::vector<int64_t> main_classes() const;

  // Intersection over union in percent, averaged over those of these classes that occur. Unlike the share of
  // pixels, it shows the loss of small objects on a large background.
  double mean_iou(const std::vector<int64_t>& classes) const;

  Proportion pixels;
  std::map<int64_t, Proportion> overlaps;  // by class: in both maps, of those in either
};

}  // namespace qport
