#include "passes/rewrites/device_resize.h"

#include <algorithm>
#include <cmath>

#include "passes/rewrites/rewrites.h"
#include "support/messages.h"

namespace qport {
namespace {

std::vector<int64_t> nearest_cells(CoordinateRule rule, int64_t input, int64_t output) {
  const bool corners = rule == CoordinateRule::AlignCorners;
  const int64_t ends = corners && output > 1 ? 1 : 0;
  const float ratio = static_cast<float>(input - ends) / static_cast<float>(output - ends);
  const float centre = rule == CoordinateRule::HalfPixel ? 0.5F : 0;
  std::vector<int64_t> cells;
  for (int64_t i = 0; i < output; ++i) {
    const float position = (static_cast<float>(i) + centre) * ratio;
    cells.push_back(std::min(static_cast<int64_t>(corners ? std::round(position) : position), input - 1));
  }
  return cells;
}

}  // namespace

DeviceResize DeviceResize::from_flags(ResizeMode mode, bool align_corners, bool half_pixel, Size2 size) {
  require(!align_corners || !half_pixel, "align corners and half-pixel centres cannot both be set");
  require(size.height > 0 && size.width > 0, "the size {} by {} is not positive", size.height, size.width);
  if (align_corners) return {mode, CoordinateRule::AlignCorners, size};
  return {mode, half_pixel ? CoordinateRule::HalfPixel : CoordinateRule::Asymmetric, size};
}

Resize DeviceResize::as_operator() const {
  const bool floors = mode == ResizeMode::Linear || coordinates == CoordinateRule::Asymmetric;
  return {mode, coordinates, floors ? NearestRule::Floor : NearestRule::RoundPreferCeil, size};
}

bool DeviceResize::rounds_like_operator(Size2 input) const {
  if (mode == ResizeMode::Linear) return true;
  const ResizeTaps taps = resize_taps(as_operator(), input);
  const auto agree = [&](const std::vector<ResizeTap>& axis, int64_t from, int64_t to) {
    return std::ranges::equal(axis, nearest_cells(coordinates, from, to), {}, &ResizeTap::low);
  };
  return agree(taps.rows, input.height, size.height) && agree(taps.columns, input.width, size.width);
}

TensorId DeviceResize::add_to(Builder& build, TensorId x) const {
  const TensorType type = build.type(x);
  require(type.rank() == 4, "the input has shape {}, but a resize needs rank 4", to_string(type.shape));
  check_type({type.dtype, {type.shape[0], type.shape[1], size.height, size.width}, type.quant});
  const Size2 input = spatial_size(type.shape);
  if (rounds_like_operator(input)) return build.add(as_operator(), {x}, encoding_of(type));
  x = rewrites::gather(build, x, 2, nearest_cells(coordinates, input.height, size.height));
  return rewrites::gather(build, x, 3, nearest_cells(coordinates, input.width, size.width));
}

}  // namespace qport
