// Rounds sixteen channels to 8-bit codes, signed or unsigned.
#pragma once

#include "runtime/neon/registers.h"

namespace qport::kernels::neon {

inline constexpr int kQuarters = kVectorBytes / kLanes;

template <bool kBounded>
class Coder {
 public:
  QPORT_INLINE Coder(const Epilogue& epilogue, int64_t channel) {
    int32x4_t zero_points[kQuarters];
    load_in_pairs(zero_points, epilogue.zero_points + channel);
    load_in_pairs(lowest_, epilogue.lowest + channel);
    load_in_pairs(highest_, epilogue.highest + channel);
    zero_points_ = low_bytes(zero_points);
    if constexpr (kBounded) {
      zero_words_[0] = low_words(zero_points[0], zero_points[1]);
      zero_words_[1] = low_words(zero_points[2], zero_points[3]);
      lowest_codes_ = saturated(lowest_);
      highest_codes_ = saturated(highest_);
    }
  }

  template <class Floats>
  QPORT_INLINE uint8x16_t codes(const Floats (&steps)[kQuarters]) const {
    if constexpr (kBounded)
      return vreinterpretq_u8_s8(vminq_s8(vmaxq_s8(saturated(steps), lowest_codes_), highest_codes_));
    int32x4_t rounded[kQuarters];
    // This maximum turns a NaN into the lowest code, as the reference does.
    QPORT_UNROLL for (int q = 0; q < kQuarters; ++q) rounded[q] =
        vcvtnq_s32_f32(vminq_f32(vmaxnmq_f32(steps[q], lowest_[q]), highest_[q]));
    return low_bytes(rounded) + zero_points_;
  }

  template <class Floats>
  QPORT_INLINE void store(std::byte* to, int64_t /*pitch*/, const Floats (&steps)[kQuarters]) const {
    kernels::store(to, codes(steps));
  }

 private:
  template <class Floats>
  QPORT_INLINE int8x16_t saturated(const Floats (&steps)[kQuarters]) const {
    const auto words = [&](int half) QPORT_INLINE_LAMBDA {
      const int16x4_t low = vqmovn_s32(vcvtnq_s32_f32(steps[2 * half]));
      return vqaddq_s16(vqmovn_high_s32(low, vcvtnq_s32_f32(steps[2 * half + 1])), zero_words_[half]);
    };
    return vqmovn_high_s16(vqmovn_s16(words(0)), words(1));
  }

  QPORT_INLINE static int16x8_t low_words(int32x4_t first, int32x4_t second) {
    return vuzp1q_s16(vreinterpretq_s16_s32(first), vreinterpretq_s16_s32(second));
  }
  QPORT_INLINE static uint8x16_t low_bytes(const int32x4_t (&values)[kQuarters]) {
    return vuzp1q_u8(vreinterpretq_u8_s16(low_words(values[0], values[1])),
                     vreinterpretq_u8_s16(low_words(values[2], values[3])));
  }

  float32x4_t lowest_[kQuarters];
  float32x4_t highest_[kQuarters];
  uint8x16_t zero_points_;
  // The same three, for bounded steps.
  int8x16_t lowest_codes_;
  int8x16_t highest_codes_;
  int16x8_t zero_words_[2];
};

}  // namespace qport::kernels::neon
