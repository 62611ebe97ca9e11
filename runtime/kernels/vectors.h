// The kernels in this folder are templates over an `Isa`, a struct of primitives:
//
//   kLanes, Floats, Ints                   vectors of 4-byte values, in GCC's vector extension
//   multiply_add(sum, a, b)                on Floats, fused
//   round(Floats) -> Ints                  ties to even
//   high_product(Ints, Ints)               (a * b + 2^30) >> 31, with b >= 0
//   widen(const T*) -> Ints                for int8_t, uint8_t and int16_t
//   widen_to_words(const T*)               a whole vector of int16 from int8_t or uint8_t
//   store_narrow<T>(to, Ints, count)       the low bits of the first `count` lanes
//   store_first(to, vector, bytes)
//   gather(table, Ints) -> Floats          optional
//   store_four<T>(to, pitch, Ints[4], z)   optional: four rows of 8-bit codes, each a whole vector plus z
//
// A file built with wider instructions must define nothing that the linker could share with other files.
// So an Isa lives in an unnamed namespace, other helpers are always inlined, and kernels use no std:: code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/functions.h"
#include "runtime/kernels/kernels.h"

#define QPORT_UNROLL _Pragma("GCC unroll 32")
#define QPORT_INLINE_LAMBDA __attribute__((always_inline))

// On x86, GCC interleaves independent chains of instructions only when asked to.
#if defined(__x86_64__) && !defined(__clang__)
#define QPORT_INTERLEAVE [[gnu::optimize("schedule-insns", "fp-contract=off")]]
#define QPORT_INTERLEAVE_AND_FUSE [[gnu::optimize("schedule-insns", "fp-contract=fast")]]
#else
#define QPORT_INTERLEAVE
#define QPORT_INTERLEAVE_AND_FUSE
#endif

namespace qport::kernels {

template <class T, size_t kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

// A whole register of T.
template <class Isa, class T>
using Vector = typename VectorOf<T, Isa::kLanes * kSumBytes>::Type;

template <class V>
QPORT_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
QPORT_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class To, class From>
QPORT_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

// Stops the compiler from loading a value again for each of its uses.
template <class V>
QPORT_INLINE V in_register(V value) {
#if defined(__x86_64__)
  asm("" : "+v"(value));
#endif
  return value;
}

// Hides where an address or an offset came from. GCC would otherwise derive others from it, and spill them.
template <class T>
QPORT_INLINE T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

QPORT_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// store_first() for instruction sets that have no masks.
template <class V>
QPORT_INLINE void store_in_pieces(std::byte* to, V value, int64_t bytes) {
  if (bytes == sizeof value) [[likely]] {
    store(to, value);
    return;
  }
  std::byte copy[sizeof value];
  store(copy, value);
  int64_t done = 0;
  QPORT_UNROLL for (int64_t piece = sizeof value / 2; piece > 0; piece /= 2) {
    if ((bytes & piece) == 0) continue;
    __builtin_memcpy(to + done, copy + done, piece);
    done += piece;
  }
}

// Calls visit(T{}) for a storage that activations may have.
template <class Visitor>
QPORT_INLINE void with_element(Storage storage, Visitor visit) {
  switch (storage) {
    case Storage::S8: return visit(int8_t{});
    case Storage::U8: return visit(uint8_t{});
    case Storage::S16: return visit(int16_t{});
    default: return visit(float{});
  }
}

template <class Isa>
QPORT_INLINE typename Isa::Floats to_floats(typename Isa::Ints values) {
  return __builtin_convertvector(values, typename Isa::Floats);
}

// A vector of floats, in double precision.
template <class Isa>
struct Doubles {
  using Half = Vector<Isa, double>;
  using HalfFloats = typename VectorOf<float, sizeof(Half) / 2>::Type;

  // Lane by lane, since GCC 12 splits a whole-vector conversion into narrow ones.
  QPORT_INLINE static Half widened(const std::byte* from) {
    Half half;
    QPORT_UNROLL for (int i = 0; i < Isa::kLanes / 2; ++i) half[i] = load<float>(from + i * kSumBytes);
    return half;
  }
  QPORT_INLINE static Doubles from_floats(const std::byte* from) {
    return {widened(from), widened(from + sizeof(HalfFloats))};
  }

  QPORT_INLINE typename Isa::Floats to_floats() const {
    const HalfFloats halves[] = {__builtin_convertvector(low, HalfFloats),
                                 __builtin_convertvector(high, HalfFloats)};
    return load<typename Isa::Floats>(halves);
  }

  QPORT_INLINE void operator+=(const Doubles& other) {
    low += other.low;
    high += other.high;
  }

  Half low;
  Half high;
};

// reference::FixedPointMultiplier, with one for each lane.
template <class Isa>
class Rescaler {
 public:
  using Ints = typename Isa::Ints;

  QPORT_INLINE Rescaler(Ints mantissa, Ints exponent)
      : mantissa_(mantissa),
        left_(at_least(exponent, Ints{})),
        right_(left_ - exponent),
        largest_(INT32_MAX >> left_),
        fraction_(INT32_MAX >> (31 - right_)) {}

  QPORT_INLINE Ints operator()(Ints value) const {
    // A value that the left shift would overflow saturates the result either way.
    value = at_most(at_least(value, ~largest_), largest_);
    const Ints high =
        Isa::high_product(bits_as<Ints>(bits_as<Vector<Isa, uint32_t>>(value) << left_), mantissa_);
    // A comparison gives -1 where it holds.
    const Ints half = (fraction_ >> 1) - (high < 0);
    return (high >> right_) - ((high & fraction_) > half);
  }

 private:
  Ints mantissa_;
  Ints left_;
  Ints right_;
  Ints largest_;
  Ints fraction_;
};

// Reads one vector of columns as real values.
template <class Isa, class T>
struct Decoder {
  using Floats = typename Isa::Floats;

  QPORT_INLINE Decoder(const Decoding& decoding, int64_t column) {
    if (std::is_same_v<T, float> || decoding.steps == nullptr) return;
    step = load<Floats>(decoding.steps + column);
    zero_point = load<typename Isa::Ints>(decoding.zero_points + column);
  }

  QPORT_INLINE Floats operator()(const std::byte* from) const {
    if constexpr (std::is_same_v<T, float>) {
      return load<Floats>(from);
    } else {
      return step * to_floats<Isa>(Isa::widen(reinterpret_cast<const T*>(from)) - zero_point);
    }
  }

  Floats step = {};
  typename Isa::Ints zero_point = {};
};

}  // namespace qport::kernels
