// A picture as a camera or a bitmap holds it.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "vision/picture.h"

namespace qport {

enum class PixelFormat : uint8_t {
  Rgba,  // alpha is ignored, as in image files
  Rgb,
  Gray,
  Yuv420,       // BT.601 with the full range, as from a camera
  Yuv420Video,  // BT.601 with luma from 16 to 235
};

// Strides are in bytes. Where one is missing, there are no gaps.
struct Plane {
  std::span<const uint8_t> bytes;
  std::optional<int64_t> row_stride;
  std::optional<int64_t> pixel_stride;
};

struct Frame {
  PixelFormat format = PixelFormat::Rgb;
  int64_t height = 0;
  int64_t width = 0;
  int rotation = 0;             // the clockwise turn, in degrees, that makes it upright
  std::array<Plane, 3> planes;  // Y, U and V; other formats have only the first
};

// RGB, or gray from gray. Refuses a frame whose planes do not hold all its pixels.
Picture upright_picture(const Frame& frame);

}  // namespace qport
