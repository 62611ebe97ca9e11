// The integer products that AVX2 and AVX-512 share. Their Isa has three more primitives, on bytes or words in
// vectors of Ints: multiply_words (vpmaddwd), multiply_bytes (vpmaddubsw) and shuffle_bytes (vpshufb).
#pragma once

#include "runtime/kernels/gemm.h"

namespace qport::kernels {

template <class Isa, int... kTileRows>
struct WordProduct : BroadcastProduct<Isa, uint32_t, int16_t, Storage::S16> {
  using Sum = Vector<Isa, uint32_t>;
  using Ints = typename Isa::Ints;
  static constexpr int kRows[] = {kTileRows...};

  QPORT_INLINE static Sum multiply_add(Sum sum, Sum a, Sum b) {
    return sum + Sum(Isa::multiply_words(Ints(a), Ints(b)));
  }
};

template <class Isa, int... kTileRows>
struct PairProduct : BroadcastProduct<Isa, uint32_t, uint8_t, Storage::U8> {
  using Sum = Vector<Isa, uint32_t>;
  using Ints = typename Isa::Ints;
  static constexpr int kRows[] = {kTileRows...};

  QPORT_INLINE static Sum multiply_add(Sum sum, Sum a, Sum b) {
    const Ints ones = Ints(Vector<Isa, int16_t>{} + 1);
    return sum + Sum(Isa::multiply_words(Isa::multiply_bytes(Ints(a), Ints(b)), ones));
  }
};

template <class Isa>
void shuffle_rows(const ShuffleCall& shared_call) {
  using Ints = typename Isa::Ints;
  const ShuffleCall call = shared_call;  // a copy, which stores cannot alias
  for (int64_t at = 0; at < call.bytes; at += sizeof(Ints)) {
    const Ints order = load<Ints>(call.order + at);
    const Ints flips = load<Ints>(call.flips + at);
    const std::byte* from = call.source + at;
    std::byte* to = call.staged.data + at;
#pragma GCC unroll 4
    for (int64_t row = 0; row < call.rows; ++row, to += call.staged.pitch) {
      store(to, Isa::shuffle_bytes(load<Ints>(from + call.row_offsets[row]), order) ^ flips);
    }
  }
}

}  // namespace qport::kernels
