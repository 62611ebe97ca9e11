// VNNI adds two exact dot products to an instruction set. `Dots` names them, so that the tests can put an
// emulation in their place: kLanes, kRows[], and bytes(sum, a, b) and words(sum, a, b) on vectors of uint32.
#pragma once

#include "runtime/kernels/gemm.h"

namespace qport::kernels {

template <class Dots>
struct VnniByteProduct : BroadcastProduct<Dots, uint32_t, uint8_t, Storage::U8> {
  using Sum = Vector<Dots, uint32_t>;
  static constexpr auto& kRows = Dots::kRows;
  QPORT_INLINE static Sum multiply_add(Sum sum, Sum a, Sum b) { return Dots::bytes(sum, a, b); }
};

template <class Dots>
struct VnniWordProduct : BroadcastProduct<Dots, uint32_t, int16_t, Storage::S16> {
  using Sum = Vector<Dots, uint32_t>;
  static constexpr auto& kRows = Dots::kRows;
  QPORT_INLINE static Sum multiply_add(Sum sum, Sum a, Sum b) { return Dots::words(sum, a, b); }
};

template <class Dots>
KernelSet with_vnni(KernelSet set, const char* name) {
  set.name = name;
  set.byte_gemm = Gemm<VnniByteProduct<Dots>>::kernel();
  set.word_gemm = Gemm<VnniWordProduct<Dots>>::kernel();
  set.pair_gemm = {};
  return set;
}

}  // namespace qport::kernels
