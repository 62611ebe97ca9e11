// NEON with the 8-bit matrix multiplication of Armv8.6, as on the Cortex-A510 and A710.
// One instruction multiplies two rows by two columns, over a depth of eight.
#include "runtime/kernels/kernel_sets.h"
#include "runtime/neon/gemm.h"

namespace qport::kernels {
namespace {

// The first or the second halves of two registers, side by side.
template <class V>
QPORT_INLINE V halves(int which, V a, V b) {
  const auto first = bits_as<int64x2_t>(a);
  const auto second = bits_as<int64x2_t>(b);
  return bits_as<V>(which == 0 ? vzip1q_s64(first, second) : vzip2q_s64(first, second));
}

// Each register holds a square of 2 x 2 sums. A last row that has no partner is paired with itself.
template <int kRows, int kVectors>
class SquareTile {
 public:
  QPORT_INLINE explicit SquareTile(const std::byte* initial) {
    QPORT_UNROLL for (int c = 0; c < kColumnPairs; ++c) {
      const int64x2_t square = vdupq_n_s64(load<int64_t>(initial + 2 * c * kSumBytes));
      QPORT_UNROLL for (int r = 0; r < kRowPairs; ++r) squares_[r][c] = vreinterpretq_s32_s64(square);
    }
  }

  template <int kSteps>
  QPORT_INLINE void add(const int8x16_t (&source)[kRows], const std::byte* weights) {
    QPORT_UNROLL for (int step = 0; step < kSteps; ++step) {
      int8x16_t columns[kColumnPairs];
      neon::load_in_pairs(columns, weights + step * sizeof columns);
      QPORT_UNROLL for (int c = 0; c < kColumnPairs; ++c) {
        QPORT_UNROLL for (int r = 0; r < kRowPairs; ++r) {
          const int8x16_t rows = halves(step, source[2 * r], source[smaller(2 * r + 1, kRows - 1)]);
          squares_[r][c] = neon::pinned(vmmlaq_s32(squares_[r][c], rows, columns[c]));
        }
      }
    }
  }

  QPORT_INLINE void write(std::byte* to, int64_t pitch) const {
    QPORT_UNROLL for (int r = 0; r < kRows; ++r, to += pitch) {
      int32x4_t row[kVectors];
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
        row[v] = halves(r % 2, squares_[r / 2][2 * v], squares_[r / 2][2 * v + 1]);
      }
      neon::store_in_pairs(to, row);
    }
  }

 private:
  static constexpr int kRowPairs = (kRows + 1) / 2;
  static constexpr int kColumnPairs = kVectors * neon::kLanes / 2;
  int32x4_t squares_[kRowPairs][kColumnPairs];
};

struct MatrixProduct {
  using Operand = int8x16_t;
  static constexpr Storage kSource = Storage::S8;
  static constexpr int kInterleave = 8;
  static constexpr int64_t kStepBytes = kInterleave;
  template <int kRows, int kVectors>
  using Tile = SquareTile<kRows, kVectors>;
};

}  // namespace

KernelSet neon_i8mm_set() {
  KernelSet set = neon_dot_set();
  set.name = "neon-i8mm";
  set.byte_gemm = neon::Gemm<MatrixProduct>::kernel();
  return set;
}

}  // namespace qport::kernels
