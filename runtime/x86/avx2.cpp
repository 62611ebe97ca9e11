// AVX2 with FMA.
#include <immintrin.h>

#include "runtime/kernels/byte_finish.h"
#include "runtime/kernels/common_set.h"
#include "runtime/kernels/kernel_sets.h"
#include "runtime/x86/pair_depthwise.h"
#include "runtime/x86/products.h"

namespace qport::kernels {
namespace {

struct Avx2 {
  static constexpr int kLanes = 8;
  using Floats = VectorOf<float, 32>::Type;
  using Ints = VectorOf<int32_t, 32>::Type;
  using Words = VectorOf<int16_t, 32>::Type;

  static Floats multiply_add(Floats sum, Floats a, Floats b) { return _mm256_fmadd_ps(a, b, sum); }
  static Ints round(Floats values) { return Ints(_mm256_cvtps_epi32(values)); }

  static Floats gather(const float* table, Ints at) {
    return _mm256_i32gather_ps(table, __m256i(at), sizeof(float));
  }

  static Ints multiply_words(Ints a, Ints b) { return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b))); }
  static Ints multiply_bytes(Ints a, Ints b) { return Ints(_mm256_maddubs_epi16(__m256i(a), __m256i(b))); }
  static Ints shuffle_bytes(Ints a, Ints b) { return Ints(_mm256_shuffle_epi8(__m256i(a), __m256i(b))); }

  // Loads can fill a register with copies for free, so no shuffle has to cross its halves.
  static Ints pair_codes(const std::byte* first, const std::byte* second) {
    const __m256i mixed = _mm256_unpacklo_epi8(_mm256_set1_epi64x(load<int64_t>(first)),
                                               _mm256_set1_epi64x(load<int64_t>(second)));
    constexpr int16_t kZeroAbove = -256;
    return shuffle_bytes(Ints(mixed),
                         Ints(Words{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} | kZeroAbove));
  }

  static Ints high_product(Ints a, Ints b) {
    const __m256i half = _mm256_set1_epi64x(1 << 30);
    const __m256i even = _mm256_mul_epi32(__m256i(a), __m256i(b)) + half;
    const __m256i odd =
        _mm256_mul_epi32(_mm256_srli_epi64(__m256i(a), 32), _mm256_srli_epi64(__m256i(b), 32));
    return Ints(
        _mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd + half, 1), 0b10101010));
  }

  static Ints widen(const int8_t* from) { return Ints(_mm256_cvtepi8_epi32(_mm_loadu_si64(from))); }
  static Ints widen(const uint8_t* from) { return Ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
  static Ints widen(const int16_t* from) { return Ints(_mm256_cvtepi16_epi32(load<__m128i>(from))); }
  static Words widen_to_words(const int8_t* from) { return Words(_mm256_cvtepi8_epi16(load<__m128i>(from))); }
  static Words widen_to_words(const uint8_t* from) {
    return Words(_mm256_cvtepu8_epi16(load<__m128i>(from)));
  }

  template <class T>
  QPORT_INLINE static void store_narrow(std::byte* to, Ints values, int64_t count) {
    // Gathers the low bytes at the start of each half, then joins the halves.
    if constexpr (sizeof(T) == 1) {
      const __m256i halves = _mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi32(0x0C080400));
      const __m128i joined =
          _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
      store_in_pieces(to, _mm_cvtsi128_si64(joined), count);
    } else {
      const __m256i halves = _mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi64x(0x0D0C090805040100));
      store_in_pieces(to, _mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0b1000)), count * 2);
    }
  }

  template <class T>
  static void store_four(std::byte* to, int64_t pitch, const Ints (&rows)[4], Ints zero_point) {
    const auto words = [](Ints a, Ints b) { return Words(_mm256_packs_epi32(__m256i(a), __m256i(b))); };
    const auto first = __m256i(words(rows[0], rows[1]) + words(zero_point, zero_point));
    const auto second = __m256i(words(rows[2], rows[3]) + words(zero_point, zero_point));
    const __m256i mixed =
        std::is_signed_v<T> ? _mm256_packs_epi16(first, second) : _mm256_packus_epi16(first, second);
    // Packing works within each half of a register.
    const __m128i low = _mm256_castsi256_si128(mixed);
    const __m128i high = _mm256_extracti128_si256(mixed, 1);
    const auto store_two = [&](std::byte* row, __m128i codes) {
      _mm_storeu_si64(row, codes);
      _mm_storeh_pi(reinterpret_cast<__m64*>(row + pitch), _mm_castsi128_ps(codes));
    };
    store_two(to, _mm_unpacklo_epi32(low, high));
    store_two(to + 2 * pitch, _mm_unpackhi_epi32(low, high));
  }

  template <class V>
  QPORT_INLINE static void store_first(std::byte* to, V values, int64_t bytes) {
    store_in_pieces(to, values, bytes);
  }
};

// Two rows of sixteen signed codes. Packing saturates, so a limit can follow it.
template <bool kBounded>
class Avx2Coder {
 public:
  QPORT_INLINE Avx2Coder(const Epilogue& epilogue, int64_t channel)
      : highest_{load<Floats>(epilogue.highest + channel), load<Floats>(epilogue.highest + channel + kLanes)},
        zero_points_(_mm256_packs_epi32(load<__m256i>(epilogue.zero_points + channel),
                                        load<__m256i>(epilogue.zero_points + channel + kLanes))) {
    const __m256i lowest =
        words(load<Floats>(epilogue.lowest + channel), load<Floats>(epilogue.lowest + channel + kLanes));
    lowest_ = _mm256_packs_epi16(lowest, lowest);
    const __m256i highest = words(highest_[0], highest_[1]);
    highest_codes_ = _mm256_packs_epi16(highest, highest);
  }

  QPORT_INLINE void store(std::byte* to, int64_t pitch, const Avx2::Floats (&steps)[4]) const {
    __m256i mixed = _mm256_packs_epi16(words(steps[0], steps[1]), words(steps[2], steps[3]));
    mixed = _mm256_max_epi8(mixed, lowest_);
    if constexpr (kBounded) mixed = _mm256_min_epi8(mixed, highest_codes_);
    // Packing works within each half of a register.
    const __m128i low = _mm256_castsi256_si128(mixed);
    const __m128i high = _mm256_extracti128_si256(mixed, 1);
    kernels::store(to, _mm_unpacklo_epi32(low, high));
    kernels::store(to + pitch, _mm_unpackhi_epi32(low, high));
  }

 private:
  using Floats = Avx2::Floats;
  static constexpr int kLanes = Avx2::kLanes;

  QPORT_INLINE __m256i words(Floats first, Floats second) const {
    if constexpr (!kBounded) {
      // This minimum keeps a NaN, which is rounded to the lowest integer.
      first = _mm256_min_ps(highest_[0], first);
      second = _mm256_min_ps(highest_[1], second);
    }
    return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(first), _mm256_cvtps_epi32(second)),
                             zero_points_);
  }

  Floats highest_[2];
  __m256i zero_points_;
  __m256i lowest_;
  __m256i highest_codes_;
};

}  // namespace

KernelSet avx2_set() {
  KernelSet set = common_set<Avx2>("avx2");
  set.float_gemm = Gemm<FloatProduct<Avx2, 8, 6, 4>>::kernel();
  set.word_gemm = Gemm<WordProduct<Avx2, 8, 6>>::kernel();
  set.pair_gemm = Gemm<PairProduct<Avx2, 8, 4>>::kernel();
  set.shuffle = shuffle_rows<Avx2>;
  set.pair_depthwise = PairDepthwise<Avx2>::run;
  set.finish = ByteFinish<Avx2, Avx2Coder>::run;
  return set;
}

}  // namespace qport::kernels
