// NEON with the dot product of Armv8.2, as on the Cortex-A55 and A76.
#include "runtime/kernels/kernel_sets.h"
#include "runtime/neon/depthwise.h"
#include "runtime/neon/gemm.h"

namespace qport::kernels {
namespace {

struct DotProduct : neon::LaneProduct<DotProduct, int8_t, Storage::S8, 4> {
  using Sum = int32x4_t;
  using Operand = int8x16_t;

  template <int kStep>
  QPORT_INLINE static Sum multiply_add(Sum sum, Operand source, const Operand* weights, int vector) {
    return vdotq_laneq_s32(sum, weights[vector], source, kStep);
  }
};

// Three rows are interleaved, so that each lane holds one channel's column and takes one dot product.
class DotTaps {
  static constexpr int kQuarters = kByteBlock / neon::kLanes;

 public:
  using Element = int8_t;
  static constexpr int64_t kChannels = kByteBlock;
  static constexpr int64_t kBytes = neon::kFilterSide * kQuarters * neon::kVectorBytes;
  struct Sums {
    int32x4_t vectors[kQuarters];
  };

  QPORT_INLINE explicit DotTaps(const std::byte* weights) { neon::load_in_pairs(taps_, weights); }

  template <int... kX, class Source, class... Each>
  QPORT_INLINE void add(const Source (&column)[neon::kFilterSide], Each&... sums) const {
    QPORT_UNROLL for (int q = 0; q < kQuarters; ++q) {
      // The middle row also fills the fourth byte, whose weight is zero.
      const int8x16_t lanes = zip(q % 2, zip(q / 2, column[0], column[2]), zip(q / 2, column[1], column[1]));
      ((sums.vectors[q] = neon::pinned(vdotq_s32(sums.vectors[q], lanes, taps_[kX * kQuarters + q]))), ...);
    }
  }

 private:
  QPORT_INLINE static int8x16_t zip(int half, int8x16_t a, int8x16_t b) {
    return half == 0 ? vzip1q_s8(a, b) : vzip2q_s8(a, b);
  }

  int8x16_t taps_[neon::kFilterSide * kQuarters];
};

}  // namespace

KernelSet neon_dot_set() {
  KernelSet set = neon_set();
  set.name = "neon-dot";
  set.byte_gemm = neon::Gemm<DotProduct>::kernel();
  set.winograd_beats_bytes = false;
  set.byte_depthwise = neon::depthwise_3x3<DotTaps>;
  return set;
}

}  // namespace qport::kernels
