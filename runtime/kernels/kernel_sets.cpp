#include "runtime/kernels/kernel_sets.h"

#include <utility>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace qport::kernels {
namespace {

#if defined(__x86_64__)

// Clang's __builtin_cpu_supports learned this feature only in version 19.
bool has_avx_vnni() {
  constexpr unsigned kExtendedFeatures = 7;
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(kExtendedFeatures, 1, &eax, &unused, &unused, &unused) != 0 &&
         (eax & bit_AVXVNNI) != 0;
}

std::vector<KernelSet> detect_sets() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  std::vector<KernelSet> sets;
  if (avx512 && __builtin_cpu_supports("avx512vnni")) sets.push_back(avx512_vnni_set());
  if (avx512) sets.push_back(avx512_set());
  if (avx2 && has_avx_vnni()) sets.push_back(avx_vnni_set());
  if (avx2) {
    sets.insert(sets.end(), {avx2_set(), avx2_folded_set()});
    // Zen 1 and Zen 2 multiply integers in one of their vector pipes, and add them in three.
    if (__builtin_cpu_is("amdfam17h")) std::swap(sets.back(), sets[sets.size() - 2]);
  }
  sets.push_back(portable_set());
  return sets;
}

#elif defined(__aarch64__)

std::vector<KernelSet> detect_sets() {
  const bool dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  std::vector<KernelSet> sets;
  if (dot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) sets.push_back(neon_i8mm_set());
  if (dot) sets.push_back(neon_dot_set());
  sets.push_back(neon_set());
  return sets;
}

#else

std::vector<KernelSet> detect_sets() { return {portable_set()}; }

#endif

}  // namespace

std::span<const KernelSet> available_sets() {
  static const std::vector<KernelSet> sets = detect_sets();
  return sets;
}

}  // namespace qport::kernels
