// Resizing that gives the same bytes as Pillow, with which most models were trained and scored.
#pragma once

#include "ir/preprocessing.h"
#include "vision/boxes.h"
#include "vision/picture.h"

namespace qport {

// One axis is scaled to `size` pixels, of which `count` are kept, starting at `first`.
struct ResizedAxis {
  int64_t size = 0;
  int64_t first = 0;
  int64_t count = size;
};

Picture resize(const Picture& picture, ResizedAxis rows, ResizedAxis columns, Interpolation interpolation);

// Brings a picture to exactly this size.
Picture fit_picture(const Picture& picture, Extent input, const Preprocessing& resolved);

// Scales it, keeping its proportions, until it just fits inside this size.
Picture scale_into(const Picture& picture, int64_t height, int64_t width, Interpolation interpolation);

}  // namespace qport
