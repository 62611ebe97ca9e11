// Any little-endian CPU, such as 32-bit Arm or x86 without AVX2. The compiler turns these 16-byte vectors
// into what the CPU has. Where it has SSE2, the instructions that no compiler would find are named.
#include <bit>
#include <cfloat>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "runtime/kernels/common_set.h"
#include "runtime/kernels/gemm.h"
#include "runtime/kernels/kernel_sets.h"
#include "runtime/x86/pair_depthwise.h"
#include "runtime/x86/products.h"

namespace qport::kernels {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(FLT_EVAL_METHOD == 0, "floats must be rounded at each step; on x86, use -msse2 -mfpmath=sse");

struct Portable {
  static constexpr int kLanes = 4;
  using Floats = VectorOf<float, 16>::Type;
  using Ints = VectorOf<int32_t, 16>::Type;
  using Words = VectorOf<int16_t, 16>::Type;
  using Codes = VectorOf<int8_t, 16>::Type;

  static Floats multiply_add(Floats sum, Floats a, Floats b) { return sum + a * b; }

  static Ints round(Floats values) {
#if defined(__SSE2__)
    return Ints(_mm_cvtps_epi32(values));
#else
    // From here on floats are whole, so a sum that reaches it loses its fraction.
    constexpr float kWhole = 1 << 23;
    const Floats shifter = values < 0 ? splat<Floats>(-kWhole) : splat<Floats>(kWhole);
    const Floats rounded = (values + shifter) - shifter;
    const Ints has_fraction = (values > -kWhole) & (values < kWhole);
    return __builtin_convertvector(has_fraction ? rounded : values, Ints);
#endif
  }

  static Ints high_product(Ints a, Ints b) {
    QPORT_UNROLL for (int i = 0; i < kLanes; ++i) {
      a[i] = static_cast<int32_t>((int64_t{a[i]} * b[i] + (1 << 30)) >> 31);
    }
    return a;
  }

  // A value is written twice, side by side, and then its lower copy is shifted out.
  template <class Byte>
  static Words widen_to_words(const Byte* from) {
    using Wider = Vector<Portable, std::conditional_t<std::is_signed_v<Byte>, int16_t, uint16_t>>;
    const auto codes = load<Codes>(from);
    return Words(
        Wider(__builtin_shufflevector(codes, codes, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7)) >> 8);
  }
  static Ints widen(Words words) {
    return Ints(__builtin_shufflevector(words, words, 0, 0, 1, 1, 2, 2, 3, 3)) >> 16;
  }
  static Ints widen(const int16_t* from) { return widen(load<Words>(from)); }
  static Ints widen(const int8_t* from) { return widen(widen_to_words(from)); }
  static Ints widen(const uint8_t* from) { return widen(widen_to_words(from)); }

  template <class T>
  QPORT_INLINE static void store_narrow(std::byte* to, Ints values, int64_t count) {
    using Narrow = typename VectorOf<T, kLanes * sizeof(T)>::Type;
    store_in_pieces(to, __builtin_convertvector(values, Narrow), count * int64_t{sizeof(T)});
  }

  template <class T>
  QPORT_INLINE static void store_four(std::byte* to, int64_t pitch, const Ints (&rows)[4], Ints zero_point) {
    const auto words = [&](int first) QPORT_INLINE_LAMBDA {
      return Codes(__builtin_shufflevector(Words(rows[first] + zero_point),
                                           Words(rows[first + 1] + zero_point), 0, 2, 4, 6, 8, 10, 12, 14));
    };
    const auto codes = Ints(__builtin_shufflevector(words(0), words(2), 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20,
                                                    22, 24, 26, 28, 30));
    QPORT_UNROLL for (int row = 0; row < 4; ++row) store<int32_t>(to + row * pitch, codes[row]);
  }

  template <class V>
  QPORT_INLINE static void store_first(std::byte* to, V values, int64_t bytes) {
    store_in_pieces(to, values, bytes);
  }
};

#if defined(__SSE2__)

struct Sse2 : Portable {
  static Ints multiply_words(Ints a, Ints b) { return Ints(_mm_madd_epi16(__m128i(a), __m128i(b))); }
  static Ints pair_codes(const std::byte* first, const std::byte* second) {
    const __m128i mixed = _mm_unpacklo_epi8(load<__m128i>(first), load<__m128i>(second));
    return Ints(_mm_unpacklo_epi8(mixed, _mm_setzero_si128()));
  }
};

using PortableWords = WordProduct<Sse2, 4, 4>;

#else

struct PortableWords {
  using Sum = Portable::Ints;
  using Element = int16_t;
  static constexpr Storage kSource = Storage::S16;
  static constexpr int kLanes = Portable::kLanes;
  static constexpr int kInterleave = 1;
  static constexpr int kRows[] = {4, 4};

  QPORT_INLINE static Sum load_source(const std::byte* from) { return load<int16_t>(from) + Sum{}; }
  QPORT_INLINE static Sum load_weights(const std::byte* from, int64_t /*plane_pitch*/) {
    return Portable::widen(reinterpret_cast<const int16_t*>(from));
  }
  QPORT_INLINE static Sum multiply_add(Sum sum, Sum a, Sum b) { return sum + a * b; }
};

#endif

}  // namespace

KernelSet portable_set() {
  KernelSet set = common_set<Portable>("portable");
  set.float_gemm = Gemm<FloatProduct<Portable, 4, 4>>::kernel();
  set.word_gemm = Gemm<PortableWords>::kernel();
#if defined(__SSE2__)
  set.pair_depthwise = PairDepthwise<Sse2>::run;
#endif
  return set;
}

}  // namespace qport::kernels
