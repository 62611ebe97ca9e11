#include "evaluation/measures/map_agreement.h"

namespace qport {

void MapAgreement::add(std::span<const int64_t> expected, std::span<const int64_t> actual) {
  for (size_t pixel = 0; pixel < expected.size(); ++pixel) {
    const bool same = expected[pixel] == actual[pixel];
    pixels.add(same);
    overlaps[expected[pixel]].add(same);
    if (!same) overlaps[actual[pixel]].add(false);
  }
}

void MapAgreement::merge(const MapAgreement& other) {
  pixels.merge(other.pixels);
  for (const auto& [label, overlap] : other.overlaps) overlaps[label].merge(overlap);
}

std::vector<int64_t> MapAgreement::main_classes() const {
  constexpr int64_t kThousand = 1000;
  constexpr int64_t kPixelsOfLoneClass = 100;
  std::vector<int64_t> classes;
  for (const auto& [label, overlap] : overlaps) {
    if (overlap.trials * kThousand >= pixels.trials ||
        (overlaps.size() == 2 && overlap.trials >= kPixelsOfLoneClass))
      classes.push_back(label);
  }
  return classes;
}

double MapAgreement::mean_iou(const std::vector<int64_t>& classes) const {
  double sum = 0;
  int counted = 0;
  for (const int64_t label : classes) {
    if (!overlaps.contains(label)) continue;
    sum += overlaps.at(label).percent();
    ++counted;
  }
  return counted == 0 ? pixels.percent() : sum / counted;
}

}  // namespace qport
