// AVX2 with VNNI, as on Alder Lake.
#include <immintrin.h>

#include "runtime/kernels/kernel_sets.h"
#include "runtime/x86/vnni.h"

namespace qport::kernels {
namespace {

struct Dots {
  static constexpr int kLanes = 8;
  static constexpr int kRows[] = {8, 6};
  using V = VectorOf<uint32_t, 32>::Type;

  static V bytes(V sum, V a, V b) { return V(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b))); }
  static V words(V sum, V a, V b) { return V(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b))); }
};

}  // namespace

KernelSet avx_vnni_set() { return with_vnni<Dots>(avx2_set(), "avx-vnni"); }

}  // namespace qport::kernels
