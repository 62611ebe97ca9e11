// Preprocessing as the user chooses it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "evaluation/samples/picture.h"
#include "vision/preprocess.h"

namespace qport {

// The words of the command line, in the order of each enum.
inline constexpr std::array<std::string_view, 4> kFitNames = {"stretch", "crop", "letterbox", "line"};
inline constexpr std::array<std::string_view, 3> kColorNames = {"rgb", "bgr", "gray"};
inline constexpr std::array<std::string_view, 3> kInterpolationNames = {"bilinear", "bicubic", "nearest"};
inline constexpr std::array<std::string_view, 2> kImageLayoutNames = {"nchw", "nhwc"};

// The flags that choose it: "--resize crop --color rgb --mean 127.5 --std 127.5".
std::string to_flags(const Preprocessing& preprocessing);

// torchvision's centre crop and normalization, with the channels in the given order.
Preprocessing imagenet_preset(ColorOrder color = ColorOrder::Rgb);

}  // namespace qport
