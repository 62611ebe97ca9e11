// Plain NEON, which every 64-bit Arm CPU has.
#include "runtime/kernels/byte_finish.h"
#include "runtime/kernels/common_set.h"
#include "runtime/kernels/kernel_sets.h"
#include "runtime/neon/coder.h"
#include "runtime/neon/tuned.h"

namespace qport::kernels {
namespace {

struct Neon {
  static constexpr int kLanes = neon::kLanes;
  using Floats = VectorOf<float, 16>::Type;
  using Ints = VectorOf<int32_t, 16>::Type;
  using Words = VectorOf<int16_t, 16>::Type;

  static Floats multiply_add(Floats sum, Floats a, Floats b) { return vfmaq_f32(sum, a, b); }
  static Ints round(Floats values) { return vcvtnq_s32_f32(values); }
  static Ints high_product(Ints a, Ints b) { return vqrdmulhq_s32(a, b); }

  static Words widen_to_words(const int8_t* from) { return vmovl_s8(vld1_s8(from)); }
  static Words widen_to_words(const uint8_t* from) { return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from))); }
  static Ints widen(const int16_t* from) { return vmovl_s16(vld1_s16(from)); }
  template <class Byte>
  static Ints widen(const Byte* from) {
    return vmovl_s16(vget_low_s16(widen_to_words(from)));
  }

  template <class T>
  QPORT_INLINE static void store_narrow(std::byte* to, Ints values, int64_t count) {
    const int16x4_t words = vmovn_s32(values);
    if constexpr (sizeof(T) == 1) {
      store_in_pieces(to, vreinterpret_s32_s8(vmovn_s16(vcombine_s16(words, words)))[0], count);
    } else {
      store_in_pieces(to, words, count * 2);
    }
  }

  template <class V>
  QPORT_INLINE static void store_first(std::byte* to, V values, int64_t bytes) {
    store_in_pieces(to, values, bytes);
  }
};

template <class Call, bool (*kTuned)(const Call&), void (*kCommon)(const Call&)>
void tuned_or_common(const Call& call) {
  if (!kTuned(call)) kCommon(call);
}

}  // namespace

KernelSet neon_set() {
  KernelSet set = common_set<Neon>("neon");
  set.float_gemm = neon::float_gemm();
  set.word_gemm = neon::word_gemm();
  set.byte_gemm = neon::byte_gemm();
  set.winograd_beats_bytes = true;
  set.float_depthwise =
      tuned_or_common<DepthwiseCall, neon::try_float_depthwise, Depthwise<Neon, float>::run>;
  set.stage = tuned_or_common<StageCall, neon::try_stage, Elementwise<Neon>::stage>;
  set.finish = tuned_or_common<FinishCall, neon::try_finish, ByteFinish<Neon, neon::Coder>::run>;
  return set;
}

}  // namespace qport::kernels
