// Boxes, their overlap, and non-maximum suppression.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace qport {

// Of a picture or of a model's input, in pixels.
struct Extent {
  int64_t height = 0;
  int64_t width = 0;
};

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  static Box around(float centre_x, float centre_y, float width, float height);
  Box scaled(float across, float down) const;
  double area() const;
  bool operator==(const Box&) const = default;
};

double shared_area(const Box& first, const Box& second);

// Intersection over union, from 0 to 1.
double overlap(const Box& first, const Box& second);

struct Detection {
  Box box;
  int64_t label = 0;
  float confidence = 0;
};

// The most confident first, and at most `most` of them. One is dropped if it overlaps a more confident one of
// its own class by more than `most_overlap`.
std::vector<Detection> suppress(std::vector<Detection> candidates, double most_overlap, size_t most);

}  // namespace qport
