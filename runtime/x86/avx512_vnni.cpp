// AVX-512 with VNNI, as on Cascade Lake and Zen 4.
#include <immintrin.h>

#include "runtime/kernels/kernel_sets.h"
#include "runtime/x86/vnni.h"

namespace qport::kernels {
namespace {

struct Dots {
  static constexpr int kLanes = 16;
  static constexpr int kRows[] = {8, 8, 8, 6};
  using V = VectorOf<uint32_t, 64>::Type;

  static V bytes(V sum, V a, V b) { return V(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b))); }
  static V words(V sum, V a, V b) { return V(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b))); }
};

}  // namespace

KernelSet avx512_vnni_set() { return with_vnni<Dots>(avx512_set(), "avx512-vnni"); }

}  // namespace qport::kernels
