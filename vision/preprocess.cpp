#include "vision/preprocess.h"

#include <algorithm>
#include <array>

#include "support/messages.h"
#include "vision/resize.h"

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

// A port for pixels is NHWC whatever the model behind it wants.
std::optional<ImageLayout> port_layout(const Preprocessing& steps) {
  return steps.pixel_input ? ImageLayout::ChannelsLast : steps.layout;
}

// ITU-R 601 luma, in Pillow's fixed point.
Picture to_gray(Picture picture) {
  if (picture.channels == 1) return picture;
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
  const std::optional<ImageLayout> layout = image_layout(input, port_layout(chosen));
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

Extent input_extent(const Preprocessing& resolved, const Shape& input) {
  const ImageSize size = image_size(input, port_layout(resolved).value());
  return {size.height, size.width};
}

std::vector<float> preprocess(Picture picture, const Preprocessing& resolved, const Shape& input) {
  const ImageLayout layout = port_layout(resolved).value();
  const ImageSize size = image_size(input, layout);
  const bool raw = resolved.pixel_input;
  if (raw ? size.channels == 1 : resolved.color == ColorOrder::Gray) picture = to_gray(std::move(picture));
  picture = fit_picture(picture, {size.height, size.width}, resolved);

  const int64_t pixels = size.height * size.width;
  const int64_t pixel_stride = layout == ImageLayout::ChannelsFirst ? 1 : size.channels;
  const int64_t channel_stride = layout == ImageLayout::ChannelsFirst ? pixels : 1;
  std::vector<float> values(pixels * size.channels);
  for (int64_t channel = 0; channel < size.channels; ++channel) {
    const float mean = raw ? 0 : of_channel(resolved.mean, channel);
    const float deviation = raw ? 1 : of_channel(resolved.deviation, channel);
    std::array<float, 256> normalized{};
    for (size_t level = 0; level < normalized.size(); ++level)
      normalized[level] = (static_cast<float>(level) - mean) / deviation;
    const int64_t source =
        (resolved.color == ColorOrder::Bgr && !raw ? 2 - channel : channel) % picture.channels;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      values[channel * channel_stride + pixel * pixel_stride] =
          normalized[picture.pixels[pixel * picture.channels + source]];
    }
  }
  return values;
}

}  // namespace qport
