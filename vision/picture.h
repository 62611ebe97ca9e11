// Pictures in memory.
#pragma once

#include <cstdint>
#include <vector>

namespace qport {

// Rows of interleaved 8-bit pixels: RGB, or gray when there is one channel.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 3;
  std::vector<uint8_t> pixels;

  bool operator==(const Picture&) const = default;
};

}  // namespace qport
