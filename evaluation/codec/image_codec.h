// What the image codec module offers. Only evaluation/picture.cpp uses it.
#pragma once

#include <span>

#include "evaluation/picture.h"

namespace qport {

enum class DecodeStatus : uint8_t { Done, Unreadable, TooLarge };

struct ImageCodec {
  // A draft is for JPEG only, and has an eighth of the size.
  DecodeStatus (*decode)(std::span<const std::byte> file, bool draft, Picture& picture);
  std::string (*encode)(const Picture& picture, const std::string& extension);
};

}  // namespace qport

extern "C" __attribute__((visibility("default"))) const qport::ImageCodec qport_image_codec;
