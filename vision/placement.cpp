#include "vision/placement.h"

#include <algorithm>
#include <cmath>

namespace qport {
namespace {

Placement placed_for_crop(Extent picture, Extent input, double ratio) {
  constexpr double kSlack = 1e-3;  // so that a ratio of 224 / 232, rounded to a float, still gives 232
  Extent scaled = {static_cast<int64_t>(static_cast<double>(input.height) / ratio + kSlack),
                   static_cast<int64_t>(static_cast<double>(input.width) / ratio + kSlack)};
  if (scaled.height * picture.width >= scaled.width * picture.height) {
    scaled.width = scaled.height * picture.width / picture.height;
  } else {
    scaled.height = scaled.width * picture.height / picture.width;
  }
  const auto corner = [](int64_t size, int64_t kept) {
    return -static_cast<int64_t>(std::nearbyint(static_cast<double>(size - kept) / 2));
  };
  return {scaled, corner(scaled.width, input.width), corner(scaled.height, input.height)};
}

Placement placed_in_letterbox(Extent picture, Extent input) {
  const double scale = std::min(static_cast<double>(input.height) / static_cast<double>(picture.height),
                                static_cast<double>(input.width) / static_cast<double>(picture.width));
  const auto side = [&](int64_t size) {
    return std::max<int64_t>(1, static_cast<int64_t>(std::nearbyint(static_cast<double>(size) * scale)));
  };
  const Extent scaled = {side(picture.height), side(picture.width)};
  return {scaled, (input.width - scaled.width) / 2, (input.height - scaled.height) / 2};
}

Placement placed_as_line(Extent picture, Extent input) {
  const int64_t width = (input.height * picture.width + picture.height - 1) / picture.height;
  return {{input.height, std::min(width, input.width)}};
}

Box shifted(const Box& box, int64_t across, int64_t down) {
  const auto x = static_cast<float>(across);
  const auto y = static_cast<float>(down);
  return {box.left + x, box.top + y, box.right + x, box.bottom + y};
}

}  // namespace

Box Placement::to_input(const Box& fractions) const {
  return shifted(fractions.scaled(static_cast<float>(scaled.width), static_cast<float>(scaled.height)), left,
                 top);
}

Box Placement::to_fractions(const Box& in_input) const {
  return shifted(in_input, -left, -top)
      .scaled(1 / static_cast<float>(scaled.width), 1 / static_cast<float>(scaled.height));
}

Placement place_picture(Extent picture, Extent input, const Preprocessing& steps) {
  switch (steps.fit.value_or(ImageFit::Stretch)) {
    case ImageFit::Crop: return placed_for_crop(picture, input, steps.crop_ratio.value_or(kDefaultCropRatio));
    case ImageFit::Letterbox: return placed_in_letterbox(picture, input);
    case ImageFit::Line: return placed_as_line(picture, input);
    case ImageFit::Stretch: break;
  }
  return {input};
}

}  // namespace qport
