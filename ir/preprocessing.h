// How a picture becomes a model's input. A .qpm remembers it, and evaluation/ applies it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace qport {

enum class ImageFit : uint8_t { Stretch, Crop, Letterbox };
enum class ColorOrder : uint8_t { Rgb, Bgr, Gray };
enum class Interpolation : uint8_t { Bilinear, Bicubic, Nearest };
enum class ImageLayout : uint8_t { ChannelsFirst, ChannelsLast };

// A field is empty until someone chooses it, so that flags, files and defaults can be laid over each other.
struct Preprocessing {
  std::optional<ImageFit> fit;
  std::optional<ColorOrder> color;
  std::optional<Interpolation> interpolation;
  std::optional<ImageLayout> layout;
  std::vector<float> mean;  // on 0..255: one value, or one per channel
  std::vector<float> deviation;

  bool operator==(const Preprocessing&) const = default;
};

}  // namespace qport
