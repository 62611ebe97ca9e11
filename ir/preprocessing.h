// How a picture becomes a model's input. A .qpm remembers it, and evaluation/ applies it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace qport {

// Line is for text: the picture takes the full height, and is padded on the right or squeezed.
enum class ImageFit : uint8_t { Stretch, Crop, Letterbox, Line };
enum class ColorOrder : uint8_t { Rgb, Bgr, Gray };
enum class Interpolation : uint8_t { Bilinear, Bicubic, Nearest };
enum class ImageLayout : uint8_t { ChannelsFirst, ChannelsLast };

// torchvision's Resize(256) and CenterCrop(224).
inline constexpr float kDefaultCropRatio = 0.875F;

// A field is empty until someone chooses it, so that flags, files and defaults can be laid over each other.
struct Preprocessing {
  std::optional<ImageFit> fit;
  std::optional<ColorOrder> color;
  std::optional<Interpolation> interpolation;
  std::optional<ImageLayout> layout;
  std::vector<float> mean;  // on 0..255: one value, or one per channel
  std::vector<float> deviation;
  std::optional<float> crop_ratio;  // the share of the shorter side that a crop keeps
  // The picture ports take uint8 NHWC RGB, and the model itself applies colour, layout, mean and deviation.
  bool pixel_input = false;

  bool operator==(const Preprocessing&) const = default;
};

}  // namespace qport
