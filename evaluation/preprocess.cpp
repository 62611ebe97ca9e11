#include "evaluation/preprocess.h"

#include <algorithm>

#include "evaluation/resize.h"
#include "support/messages.h"

namespace qport {
namespace {

struct ImageSize {
  int64_t channels;
  int64_t height;
  int64_t width;
};

ImageSize image_size(const Shape& input, ImageLayout layout) {
  if (layout == ImageLayout::ChannelsFirst) return {input[1], input[2], input[3]};
  return {input[3], input[1], input[2]};
}

// ITU-R 601 luma, in Pillow's fixed point.
Picture to_gray(const Picture& picture) {
  Picture gray{picture.height, picture.width, 1, std::vector<uint8_t>(picture.height * picture.width)};
  const uint8_t* rgb = picture.pixels.data();
  for (uint8_t& luma : gray.pixels) {
    luma = static_cast<uint8_t>((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + (1 << 15)) >> 16);
    rgb += 3;
  }
  return gray;
}

// One value for each channel becomes one for all where they are equal, so that equal choices compare equal.
void settle_values(std::vector<float>& values, std::string_view flag, int64_t channels) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) values.resize(1);
  require(values.size() == 1 || std::ssize(values) == channels,
          "{} has {} values, but the model's input has {} channel(s); give one value, or one for each", flag,
          values.size(), channels);
}

float of_channel(const std::vector<float>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

}  // namespace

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

Preprocessing overlay(Preprocessing chosen, const Preprocessing& fallback) {
  if (!chosen.fit && !chosen.crop_ratio) chosen.crop_ratio = fallback.crop_ratio;
  if (!chosen.fit) chosen.fit = fallback.fit;
  if (!chosen.color) chosen.color = fallback.color;
  if (!chosen.interpolation) chosen.interpolation = fallback.interpolation;
  if (!chosen.layout) chosen.layout = fallback.layout;
  if (chosen.mean.empty()) chosen.mean = fallback.mean;
  if (chosen.deviation.empty()) chosen.deviation = fallback.deviation;
  chosen.pixel_input |= fallback.pixel_input;
  return chosen;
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

std::optional<ImageLayout> image_layout(const Shape& input, std::optional<ImageLayout> chosen) {
  if (input.size() != 4 || element_count(input) == 0) return std::nullopt;
  for (const int64_t channels : {3, 1}) {
    for (const ImageLayout layout : {ImageLayout::ChannelsFirst, ImageLayout::ChannelsLast}) {
      if (chosen.value_or(layout) == layout && image_size(input, layout).channels == channels) return layout;
    }
  }
  return std::nullopt;
}

Preprocessing resolve_preprocessing(Preprocessing chosen, const Shape& input) {
  const std::optional<ImageLayout> layout = image_layout(input, chosen.layout);
  require(layout.has_value(),
          "a picture does not fit the shape {}{}, which must have four axes and one or three channels; give "
          ".npy files instead",
          to_string(input), chosen.layout ? " under this --input-layout" : "");
  const int64_t channels = image_size(input, *layout).channels;
  const bool normalized = !chosen.mean.empty() || !chosen.deviation.empty();
  Preprocessing resolved =
      overlay(std::move(chosen), {.fit = ImageFit::Stretch,
                                  .color = channels == 1 ? ColorOrder::Gray : ColorOrder::Rgb,
                                  .interpolation = Interpolation::Bilinear,
                                  .layout = layout,
                                  .mean = {0},
                                  .deviation = {normalized ? 1.0F : 255.0F}});
  require(channels == 3 || resolved.color == ColorOrder::Gray,
          "the model's input {} has one channel, so --color must be gray", to_string(input));
  if (resolved.crop_ratio) {
    constexpr float kLeastCropRatio = 0.1F;
    require(resolved.fit == ImageFit::Crop, "--crop-ratio is for --resize crop");
    require(*resolved.crop_ratio >= kLeastCropRatio && *resolved.crop_ratio <= 1,
            "--crop-ratio is {}, but must be from {} to 1", *resolved.crop_ratio, kLeastCropRatio);
    if (resolved.crop_ratio == kDefaultCropRatio) resolved.crop_ratio.reset();
  }
  settle_values(resolved.mean, "--mean", channels);
  settle_values(resolved.deviation, "--std", channels);
  require(std::ranges::count(resolved.deviation, 0.0F) == 0, "--std divides the pixels, so it cannot be 0");
  return resolved;
}

void warn_of_doubtful_normalization(const Preprocessing& chosen, const Preprocessing& resolved) {
  const auto all_fractions = [](const std::vector<float>& values) {
    return !values.empty() && std::ranges::all_of(values, [](float value) { return value > 0 && value < 1; });
  };
  if (chosen.deviation.empty() && resolved.deviation.front() != 1) {
    warn(
        "no --mean, --std or --preset was given, so pixels are scaled to 0..1; use what the model was "
        "trained with");
  } else if (all_fractions(chosen.mean) && all_fractions(chosen.deviation)) {
    warn(
        "--mean {} and --std {} look like values for pixels in 0..1, but apply to 0..255; multiply them by "
        "255",
        join(chosen.mean, ","), join(chosen.deviation, ","));
  }
}

std::vector<float> preprocess(Picture picture, const Preprocessing& resolved, const Shape& input) {
  const ImageLayout layout = resolved.layout.value();
  const ImageSize size = image_size(input, layout);
  if (resolved.color == ColorOrder::Gray) picture = to_gray(picture);
  picture = fit_picture(picture, size.height, size.width, resolved.fit.value(),
                        resolved.interpolation.value(), resolved.crop_ratio.value_or(kDefaultCropRatio));

  const int64_t pixels = size.height * size.width;
  const int64_t pixel_stride = layout == ImageLayout::ChannelsFirst ? 1 : size.channels;
  const int64_t channel_stride = layout == ImageLayout::ChannelsFirst ? pixels : 1;
  std::vector<float> values(pixels * size.channels);
  for (int64_t channel = 0; channel < size.channels; ++channel) {
    std::array<float, 256> normalized{};
    for (size_t level = 0; level < normalized.size(); ++level) {
      normalized[level] = (static_cast<float>(level) - of_channel(resolved.mean, channel)) /
                          of_channel(resolved.deviation, channel);
    }
    const int64_t source = resolved.color == ColorOrder::Bgr ? 2 - channel : channel % picture.channels;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      values[channel * channel_stride + pixel * pixel_stride] =
          normalized[picture.pixels[pixel * picture.channels + source]];
    }
  }
  return values;
}

}  // namespace qport
