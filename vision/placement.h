// Where a picture lies in a model's input once it is stretched, cropped or letterboxed.
#pragma once

#include "ir/preprocessing.h"
#include "vision/boxes.h"

namespace qport {

struct Placement {
  Extent scaled;     // the whole picture's size after resizing
  int64_t left = 0;  // its corner in the input; negative where a crop cuts it
  int64_t top = 0;

  // From fractions of the picture's width and height to the input's pixels, and back.
  Box to_input(const Box& fractions) const;
  Box to_fractions(const Box& in_input) const;
};

Placement place_picture(Extent picture, Extent input, const Preprocessing& steps);

}  // namespace qport
