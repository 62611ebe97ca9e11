// The resizes that phones have: to a given size, with an align-corners and a half-pixel flag.
#pragma once

#include "ir/builder.h"
#include "ir/geometry.h"

namespace qport {

struct DeviceResize {
  ResizeMode mode = ResizeMode::Nearest;
  CoordinateRule coordinates = CoordinateRule::Asymmetric;  // or AlignCorners, or HalfPixel
  Size2 size;

  // Refuses both flags together.
  static DeviceResize from_flags(ResizeMode mode, bool align_corners, bool half_pixel, Size2 size);

  Resize as_operator() const;

  // A device finds the nearest cell in float32, so where a position falls on a border between cells it may
  // take the other one than the IR's operator does.
  bool rounds_like_operator(Size2 input) const;

  // Appends what the device computes.
  TensorId add_to(Builder& build, TensorId x) const;
};

}  // namespace qport
