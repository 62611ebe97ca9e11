#include "vision/boxes.h"

#include <algorithm>

namespace qport {

Box Box::around(float centre_x, float centre_y, float width, float height) {
  return {centre_x - width / 2, centre_y - height / 2, centre_x + width / 2, centre_y + height / 2};
}

Box Box::scaled(float across, float down) const {
  return {left * across, top * down, right * across, bottom * down};
}

double Box::area() const { return std::max(0.0, double{right} - left) * std::max(0.0, double{bottom} - top); }

double shared_area(const Box& first, const Box& second) {
  return Box{std::max(first.left, second.left), std::max(first.top, second.top),
             std::min(first.right, second.right), std::min(first.bottom, second.bottom)}
      .area();
}

double overlap(const Box& first, const Box& second) {
  const double shared = shared_area(first, second);
  return shared > 0 ? shared / (first.area() + second.area() - shared) : 0;
}

std::vector<Detection> suppress(std::vector<Detection> candidates, double most_overlap, size_t most) {
  std::ranges::stable_sort(candidates, std::greater<>(), &Detection::confidence);
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    if (kept.size() == most) break;
    const auto hides_it = [&](const Detection& better) {
      return better.label == candidate.label && overlap(better.box, candidate.box) > most_overlap;
    };
    if (std::ranges::none_of(kept, hides_it)) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace qport
