// Notices a damaged .qpm, whose weights would otherwise load and give wrong answers. It is no defence
// against a file that was forged: the verifier is.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace qport::file {

// FNV-1a's constants over little-endian 64-bit words, with a rotation so that high bits reach low ones.
inline uint64_t checksum(std::span<const uint8_t> bytes) {
  uint64_t sum = 0xcbf29ce484222325;
  for (size_t first = 0; first < bytes.size(); first += sizeof(sum)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[first], std::min(sizeof(word), bytes.size() - first));
    sum = std::rotl((sum ^ word) * 0x100000001b3, 29);
  }
  return sum;
}

}  // namespace qport::file
