// Rounds sixteen channels to 8-bit codes. It is the same for signed and unsigned ones.
#pragma once

#include "runtime/neon/registers.h"

namespace qport::kernels::neon {

inline constexpr int kQuarters = kVectorBytes / kLanes;

class Coder {
 public:
  QPORT_INLINE Coder(const Epilogue& epilogue, int64_t channel) {
    int32x4_t zero_points[kQuarters];
    load_in_pairs(zero_points, epilogue.zero_points + channel);
    load_in_pairs(lowest_, epilogue.lowest + channel);
    load_in_pairs(highest_, epilogue.highest + channel);
    zero_points_ = low_bytes(zero_points);
  }

  template <class Floats>
  QPORT_INLINE uint8x16_t codes(const Floats (&steps)[kQuarters]) const {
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
  QPORT_INLINE static uint8x16_t low_bytes(const int32x4_t (&values)[kQuarters]) {
    const auto words = [&](int first) QPORT_INLINE_LAMBDA {
      return vreinterpretq_u8_s16(
          vuzp1q_s16(vreinterpretq_s16_s32(values[first]), vreinterpretq_s16_s32(values[first + 1])));
    };
    return vuzp1q_u8(words(0), words(2));
  }

  float32x4_t lowest_[kQuarters];
  float32x4_t highest_[kQuarters];
  uint8x16_t zero_points_;
};

}  // namespace qport::kernels::neon
