// Chooses the preprocessing and applies it: from a picture to the values of a model's input.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "evaluation/picture.h"
#include "ir/preprocessing.h"
#include "ir/types.h"

namespace qport {

// The words of the command line, in the order of each enum.
inline constexpr std::array<std::string_view, 4> kFitNames = {"stretch", "crop", "letterbox", "line"};
inline constexpr std::array<std::string_view, 3> kColorNames = {"rgb", "bgr", "gray"};
inline constexpr std::array<std::string_view, 3> kInterpolationNames = {"bilinear", "bicubic", "nearest"};
inline constexpr std::array<std::string_view, 2> kImageLayoutNames = {"nchw", "nhwc"};

// The flags that choose it: "--resize crop --color rgb --mean 127.5 --std 127.5".
std::string to_flags(const Preprocessing& preprocessing);

// Each field of `chosen`, and where it has none, the fallback's.
Preprocessing overlay(Preprocessing chosen, const Preprocessing& fallback);

// torchvision's centre crop and normalization, with the channels in the given order.
Preprocessing imagenet_preset(ColorOrder color = ColorOrder::Rgb);

// Where an input of this shape has its one or three channels. Nothing if it cannot hold a picture.
std::optional<ImageLayout> image_layout(const Shape& input, std::optional<ImageLayout> chosen = {});

// Fills in the defaults for an input of this shape. Refuses choices that do not fit it.
Preprocessing resolve_preprocessing(Preprocessing chosen, const Shape& input);

// Warns of a normalization that is probably not the model's.
void warn_of_doubtful_normalization(const Preprocessing& chosen, const Preprocessing& resolved);

// The values of one row of the input's batch. The preprocessing must be resolved.
std::vector<float> preprocess(Picture picture, const Preprocessing& resolved, const Shape& input);

}  // namespace qport
