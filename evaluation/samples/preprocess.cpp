#include "evaluation/samples/preprocess.h"

#include <algorithm>

#include "support/messages.h"

namespace qport {
std::string to_flags(const Preprocessing& preprocessing) {
  std::vector<std::string> flags;
  const auto add_choice = [&](std::string_view flag, const auto& choice, const auto& names) {
    if (choice) flags.push_back(text("{} {}", flag, names.at(static_cast<size_t>(*choice))));
  };
  add_choice("--resize", preprocessing.fit, kFitNames);
  if (preprocessing.crop_ratio) flags.push_back(text("--crop-ratio {}", *preprocessing.crop_ratio));
  add_choice("--color", preprocessing.color, kColorNames);
  if (!preprocessing.mean.empty()) flags.push_back("--mean " + join(preprocessing.mean, ","));
  if (!preprocessing.deviation.empty()) flags.push_back("--std " + join(preprocessing.deviation, ","));
  if (preprocessing.interpolation != Interpolation::Bilinear) {
    add_choice("--interpolation", preprocessing.interpolation, kInterpolationNames);
  }
  if (preprocessing.layout != ImageLayout::ChannelsFirst) {
    add_choice("--input-layout", preprocessing.layout, kImageLayoutNames);
  }
  return join(flags, " ");
}

Preprocessing imagenet_preset(ColorOrder color) {
  Preprocessing preset{.fit = ImageFit::Crop,
                       .color = color,
                       .mean = {123.675F, 116.28F, 103.53F},
                       .deviation = {58.395F, 57.12F, 57.375F}};
  if (color == ColorOrder::Bgr) {
    std::ranges::reverse(preset.mean);
    std::ranges::reverse(preset.deviation);
  }
  return preset;
}

}  // namespace qport
