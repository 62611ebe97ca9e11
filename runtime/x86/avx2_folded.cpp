// AVX2 with the products of layers/folding.h.
#include <immintrin.h>

#include "runtime/kernels/gemm.h"
#include "runtime/kernels/kernel_sets.h"

namespace qport::kernels {
namespace {

struct FoldedProduct {
  using Sum = VectorOf<int32_t, 32>::Type;
  using Words = VectorOf<int16_t, 32>::Type;
  using Element = int16_t;
  static constexpr Storage kSource = Storage::S16;
  static constexpr int kLanes = 8;
  static constexpr int kInterleave = 4;
  static constexpr int kPlanes = 2;
  static constexpr int kRows[] = {6, 6, 4, 3};

  // The first two and the last two of four words.
  struct Halves {
    Words front;
    Words back;
  };

  QPORT_INLINE static Halves load_source(const std::byte* from) {
    return {Words(load<int32_t>(from) - Sum{}), Words(load<int32_t>(from + sizeof(int32_t)) - Sum{})};
  }
  QPORT_INLINE static Input load_weights(const std::byte* from, int64_t plane_pitch) {
    return {from, plane_pitch};
  }

  // Loading the weights again for each row is free, and leaves twelve registers for sums. A compiler would
  // rather keep the weights there.
  QPORT_INLINE static Words plus_weights(Words codes, const std::byte* weights) {
    Words sums;
    asm("vpaddw %2, %1, %0" : "=x"(sums) : "x"(codes), "m"(*reinterpret_cast<const __m256i_u*>(weights)));
    return sums;
  }

  QPORT_INLINE static Sum multiply_add(Sum sum, Halves source, Input weights) {
    return in_register(sum + products(plus_weights(source.front, weights.data + weights.pitch),
                                      plus_weights(source.back, weights.data)));
  }

  // Four rows at a time, so that they share the sums across their lanes.
  static void find_row_terms(const GemmCall& shared_call) {
    constexpr int kWords = 2 * kLanes;
    const GemmCall call = shared_call;  // a copy, which stores cannot alias
    const int64_t whole = call.depth / kWords * kWords;
    const Words in_tail = Words{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} <
                          static_cast<int16_t>(call.depth - whole);
    const auto terms_of = [](Words codes) {
      return products(codes, Words(_mm256_srli_epi64(__m256i(codes), 32)));
    };
    const auto add_neighbours = [](Sum a, Sum b) { return Sum(_mm256_hadd_epi32(__m256i(a), __m256i(b))); };
    for (int64_t first = 0; first < call.rows; first += 4) {
      Sum terms[4] = {};
      for (int64_t segment = 0; segment < call.segments; ++segment) {
        QPORT_UNROLL for (int r = 0; r < 4; ++r) {
          const std::byte* row = call.source + call.row_offsets[smaller(first + r, call.rows - 1)] +
                                 call.segment_offsets[segment];
          for (int64_t at = 0; at < whole; at += kWords)
            terms[r] -= terms_of(load<Words>(row + at * sizeof(Element)));
          if (whole < call.depth) terms[r] -= terms_of(load<Words>(row + whole * sizeof(Element)) & in_tail);
        }
      }
      const auto halves =
          __m256i(add_neighbours(add_neighbours(terms[0], terms[1]), add_neighbours(terms[2], terms[3])));
      store(call.row_terms + first,
            _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    }
  }

  QPORT_INLINE static Sum products(Words a, Words b) {
    return Sum(_mm256_madd_epi16(__m256i(a), __m256i(b)));
  }
};

}  // namespace

KernelSet avx2_folded_set() {
  KernelSet set = avx2_set();
  set.name = "avx2-zen";
  set.folded_gemm = Gemm<FoldedProduct>::kernel();
  return set;
}

}  // namespace qport::kernels
