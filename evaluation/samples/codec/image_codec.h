// What the image codec module offers. Only evaluation/samples/picture.cpp uses it.
#pragma once

#include <span>

#include "evaluation/samples/picture.h"

namespace qport {

enum class DecodeStatus : uint8_t { Done, Unknown, Damaged, TooLarge };

struct ImageCodec {
  // A draft shows only that the file is whole: it may be smaller, and is not turned upright.
  DecodeStatus (*decode)(std::span<const std::byte> file, bool draft, Picture& picture);
  std::string (*encode)(const Picture& picture, const std::string& extension);
};

}  // namespace qport

extern "C" __attribute__((visibility("default"))) const qport::ImageCodec qport_image_codec;
