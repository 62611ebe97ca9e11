// The VNNI kernels with SIMDe's emulation of their two instructions, so that any AVX2 machine tests them.
#if defined(__x86_64__)

#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>

#include "runtime/kernels/kernel_sets.h"
#include "runtime/x86/vnni.h"

namespace qport::test {
namespace {

struct Dots {
  static constexpr int kLanes = 8;
  static constexpr int kRows[] = {8, 6};
  using V = kernels::VectorOf<uint32_t, 32>::Type;

  [[gnu::noinline]] static V bytes(V sum, V a, V b) {
    return V(simde_mm256_dpbusd_epi32(simde__m256i(sum), simde__m256i(a), simde__m256i(b)));
  }
  [[gnu::noinline]] static V words(V sum, V a, V b) {
    // The instruction wraps around, which SIMDe's signed sum may not, so the sum is added here.
    return sum + V(simde_mm256_dpwssd_epi32(simde__m256i{}, simde__m256i(a), simde__m256i(b)));
  }
};

}  // namespace

kernels::KernelSet emulated_vnni_set() {
  return kernels::with_vnni<Dots>(kernels::avx2_set(), "emulated-vnni");
}

}  // namespace qport::test

#endif
