// The float and 16-bit matrix products.
#include "runtime/neon/gemm.h"
#include "runtime/neon/tuned.h"

namespace qport::kernels::neon {
namespace {

struct FloatProduct : LaneProduct<FloatProduct, float, Storage::F32, 1> {
  using Sum = float32x4_t;
  using Operand = float32x4_t;

  template <int kStep>
  QPORT_INLINE static Sum multiply_add(Sum sum, Operand& source, const Operand* weights, int vector) {
    source = pinned(source);  // or GCC would first spread the lane over a register of its own
    return vfmaq_laneq_f32(sum, weights[vector], source, kStep);
  }
};

struct WordProduct : LaneProduct<WordProduct, int16_t, Storage::S16, 1> {
  using Sum = int32x4_t;
  using Operand = int16x8_t;

  // Each half of a register holds the weights for one vector of sums.
  template <int kStep>
  QPORT_INLINE static Sum multiply_add(Sum sum, Operand source, const Operand* weights, int vector) {
    const Operand columns = weights[vector / 2];
    if (vector % 2 == 0) return vmlal_laneq_s16(sum, vget_low_s16(columns), source, kStep);
    return vmlal_high_laneq_s16(sum, columns, source, kStep);
  }
};

}  // namespace

GemmKernel float_gemm() { return Gemm<FloatProduct>::kernel(); }
GemmKernel word_gemm() { return Gemm<WordProduct>::kernel(); }

}  // namespace qport::kernels::neon
