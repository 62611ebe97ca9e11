// AVX-512 as on Skylake: the F, BW, DQ and VL extensions.
#include <immintrin.h>

#include "runtime/kernels/common_set.h"
#include "runtime/kernels/kernel_sets.h"
#include "runtime/x86/products.h"

namespace qport::kernels {
namespace {

struct Avx512 {
  static constexpr int kLanes = 16;
  using Floats = VectorOf<float, 64>::Type;
  using Ints = VectorOf<int32_t, 64>::Type;
  using Words = VectorOf<int16_t, 64>::Type;

  static Floats multiply_add(Floats sum, Floats a, Floats b) { return _mm512_fmadd_ps(a, b, sum); }
  static Ints round(Floats values) { return Ints(_mm512_cvtps_epi32(values)); }

  static Floats gather(const float* table, Ints at) {
    return _mm512_i32gather_ps(__m512i(at), table, sizeof(float));
  }

  static Ints multiply_words(Ints a, Ints b) { return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
  static Ints multiply_bytes(Ints a, Ints b) { return Ints(_mm512_maddubs_epi16(__m512i(a), __m512i(b))); }
  static Ints shuffle_bytes(Ints a, Ints b) { return Ints(_mm512_shuffle_epi8(__m512i(a), __m512i(b))); }

  static Ints high_product(Ints a, Ints b) {
    const __m512i half = _mm512_set1_epi64(1 << 30);
    const __m512i even = _mm512_mul_epi32(__m512i(a), __m512i(b)) + half;
    const __m512i odd =
        _mm512_mul_epi32(_mm512_srli_epi64(__m512i(a), 32), _mm512_srli_epi64(__m512i(b), 32));
    return Ints(
        _mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_slli_epi64(odd + half, 1)));
  }

  static Ints widen(const int8_t* from) { return Ints(_mm512_cvtepi8_epi32(load<__m128i>(from))); }
  static Ints widen(const uint8_t* from) { return Ints(_mm512_cvtepu8_epi32(load<__m128i>(from))); }
  static Ints widen(const int16_t* from) { return Ints(_mm512_cvtepi16_epi32(load<__m256i>(from))); }
  static Words widen_to_words(const int8_t* from) { return Words(_mm512_cvtepi8_epi16(load<__m256i>(from))); }
  static Words widen_to_words(const uint8_t* from) {
    return Words(_mm512_cvtepu8_epi16(load<__m256i>(from)));
  }

  static uint64_t first_lanes(int64_t count) { return ~uint64_t{0} >> (64 - count); }

  template <class T>
  static void store_narrow(std::byte* to, Ints values, int64_t count) {
    if constexpr (sizeof(T) == 1) {
      _mm512_mask_cvtepi32_storeu_epi8(to, first_lanes(count), __m512i(values));
    } else {
      _mm512_mask_cvtepi32_storeu_epi16(to, first_lanes(count), __m512i(values));
    }
  }

  template <class T>
  static void store_four(std::byte* to, int64_t pitch, const Ints (&rows)[4], Ints zero_point) {
    const auto words = [](Ints a, Ints b) { return Words(_mm512_packs_epi32(__m512i(a), __m512i(b))); };
    const auto first = __m512i(words(rows[0], rows[1]) + words(zero_point, zero_point));
    const auto second = __m512i(words(rows[2], rows[3]) + words(zero_point, zero_point));
    const __m512i mixed =
        std::is_signed_v<T> ? _mm512_packs_epi16(first, second) : _mm512_packus_epi16(first, second);
    // Packing works within each quarter of a register.
    constexpr Ints kByRow = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    const __m512i codes = _mm512_permutexvar_epi32(__m512i(kByRow), mixed);
    store(to, _mm512_castsi512_si128(codes));
    store(to + pitch, _mm512_extracti32x4_epi32(codes, 1));
    store(to + 2 * pitch, _mm512_extracti32x4_epi32(codes, 2));
    store(to + 3 * pitch, _mm512_extracti32x4_epi32(codes, 3));
  }

  template <class V>
  static void store_first(std::byte* to, V values, int64_t bytes) {
    if (bytes == sizeof values) [[likely]]
      return store(to, values);
    _mm512_mask_storeu_epi8(to, first_lanes(bytes), __m512i(values));
  }
};

}  // namespace

KernelSet avx512_set() {
  KernelSet set = common_set<Avx512>("avx512");
  set.float_gemm = Gemm<FloatProduct<Avx512, 8, 8, 8, 6>>::kernel();
  set.word_gemm = Gemm<WordProduct<Avx512, 8, 8, 8, 6>>::kernel();
  set.pair_gemm = Gemm<PairProduct<Avx512, 8, 8>>::kernel();
  set.shuffle = shuffle_rows<Avx512>;
  return set;
}

}  // namespace qport::kernels
