// The 8-bit matrix product without a dot-product instruction: two products are added in 16 bits, and only
// then widened, which takes three instructions for sixteen products where widened codes take four.
//
// a * v + b * w overflows int16 when all four are -128. So b is inverted and its product subtracted:
// a * v - ~b * w always fits, and is too large by w. The total of those weights is taken off beforehand.
#include "runtime/neon/gemm.h"
#include "runtime/neon/tuned.h"

namespace qport::kernels::neon {
namespace {

// The panel interleaves two bytes of depth. A step takes two such pairs, of which the second is inverted.
constexpr int kPair = 2;
constexpr int64_t kHalfBytes = kVectorBytes / 2;
constexpr int kMostColumns = 4 * kLanes;

template <int kRows, int kVectors>
class PairTile : public TileSums<int32x4_t, kRows, kVectors> {
 public:
  using TileSums<int32x4_t, kRows, kVectors>::TileSums;

  template <int kSteps>
  QPORT_INLINE void add(int8x16_t (&source)[kRows], const std::byte* panel) {
    const int8x16_t second_pairs = vreinterpretq_s8_u32(vdupq_n_u32(0xFFFF0000));
    QPORT_UNROLL for (int8x16_t& row : source) row = pinned(row ^ second_pairs);
    add_steps<kSteps>(source, panel);
  }

 private:
  template <int kSteps>
  QPORT_INLINE void add_steps(const int8x16_t (&source)[kRows], const std::byte* panel) {
    constexpr int kStep = kSteps - 1;
    if constexpr (kStep > 0) add_steps<kStep>(source, panel);
    int8x16_t weights[kVectors];
    load_in_pairs(weights, panel + kStep * sizeof weights);
    QPORT_UNROLL for (int r = 0; r < kRows; ++r) {
      const int8x16_t first = spread<2 * kStep>(source[r]);
      const int8x16_t second = spread<2 * kStep + 1>(source[r]);
      // Each half of a register of weights serves one vector of columns.
      int16x8_t products[kVectors];
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int8x16_t both = weights[v / 2];
        products[v] =
            pinned(v % 2 == 0 ? vmull_s8(vget_low_s8(first), vget_low_s8(both)) : vmull_high_s8(first, both));
      }
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int8x16_t both = weights[(kVectors + v) / 2];
        products[v] =
            pinned((kVectors + v) % 2 == 0 ? vmlsl_s8(products[v], vget_low_s8(second), vget_low_s8(both))
                                           : vmlsl_high_s8(products[v], second, both));
      }
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
        this->sums_[r][v] = pinned(vpadalq_s16(this->sums_[r][v], products[v]));
      }
    }
  }

  template <int kLane>
  QPORT_INLINE static int8x16_t spread(int8x16_t row) {
    return pinned(vreinterpretq_s8_s16(vdupq_laneq_s16(vreinterpretq_s16_s8(row), kLane)));
  }
};

struct PairProduct {
  using Operand = int8x16_t;
  static constexpr Storage kSource = Storage::S8;
  static constexpr int kInterleave = 2 * kPair;
  static constexpr int64_t kStepBytes = kInterleave;
  template <int kRows, int kVectors>
  using Tile = PairTile<kRows, kVectors>;
};

// Whatever lies past a narrow panel's columns is summed too, and never used.
void multiply(const GemmCall& call) {
  int32x4_t initial[kMostColumns / kLanes];
  load_in_pairs(initial, call.initial);
  const int64_t step_bytes = call.columns * PairProduct::kStepBytes;
  const std::byte* second = call.panel + step_bytes / 2;
  for (int64_t left = call.segments * call.depth; left > 0;
       left -= PairProduct::kInterleave, second += step_bytes) {
    QPORT_UNROLL for (int v = 0; v < kMostColumns / kLanes; v += 2) {
      const int16x8_t excess = vpaddlq_s8(load<int8x16_t>(second + v * kHalfBytes));
      initial[v] = vsubw_s16(initial[v], vget_low_s16(excess));
      initial[v + 1] = vsubw_high_s16(initial[v + 1], excess);
    }
  }
  std::byte corrected_initial[sizeof initial];
  store_in_pairs(corrected_initial, initial);
  GemmCall corrected = call;
  corrected.initial = corrected_initial;
  Gemm<PairProduct>::kernel().run(corrected);
}

}  // namespace

GemmKernel byte_gemm() {
  GemmKernel kernel = Gemm<PairProduct>::kernel();
  kernel.run = multiply;
  kernel.interleave = kPair;
  return kernel;
}

}  // namespace qport::kernels::neon
