// Helpers that keep the compiler's loads and address arithmetic as short as the source suggests.
#pragma once

#include <arm_neon.h>

#include "runtime/kernels/vectors.h"

namespace qport::kernels::neon {

inline constexpr int kLanes = 4;
inline constexpr int64_t kVectorBytes = 16;

// Fixes the place at which a vector is computed. GCC would otherwise reorder a tile until it spills.
template <class V>
QPORT_INLINE V pinned(V value) {
  asm volatile("" : "+w"(value));
  return value;
}

// Neighbours are made to be live at the same time, so that one instruction can load both.
template <class V, int kCount>
QPORT_INLINE void load_in_pairs(V (&vectors)[kCount], const void* first_byte) {
  const auto* from = static_cast<const std::byte*>(first_byte);
  QPORT_UNROLL for (int i = 0; i + 1 < kCount; i += 2, from += 2 * sizeof(V)) {
    V first = load<V>(from);
    V second = load<V>(from + sizeof(V));
    asm volatile("" : "+w"(first), "+w"(second));
    vectors[i] = first;
    vectors[i + 1] = second;
  }
  if (kCount % 2 == 1) vectors[kCount - 1] = load<V>(from);
}

// GCC pairs these stores, but not those of store().
template <class V, int kCount>
QPORT_INLINE void store_in_pairs(std::byte* to, const V (&vectors)[kCount]) {
  auto* words = reinterpret_cast<uint8_t*>(opaque(to));
  QPORT_UNROLL for (int i = 0; i < kCount; ++i)
      vst1q_u8(words + i * kVectorBytes, bits_as<uint8x16_t>(vectors[i]));
}

}  // namespace qport::kernels::neon
