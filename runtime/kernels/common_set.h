// The kernels that follow from an instruction set's primitives alone.
#pragma once

#include "runtime/kernels/depthwise.h"
#include "runtime/kernels/elementwise.h"
#include "runtime/kernels/finish.h"
#include "runtime/kernels/lines.h"
#include "runtime/kernels/mat_mul.h"
#include "runtime/kernels/wide_winograd.h"
#include "runtime/kernels/windows.h"
#include "runtime/kernels/winograd.h"

namespace qport::kernels {

// The caller adds its matrix products, and may replace any kernel with one of its own.
template <class Isa>
constexpr KernelSet common_set(const char* name) {
  return {.name = name,
          .lanes = Isa::kLanes,
          .float_winograd = Winograd<Isa, float, float>::kernel(),
          .word_winograd = Winograd<Isa, int16_t, uint32_t>::kernel(),
          .wide_winograd = WideWinograd<Isa>::kernel(),
          .float_depthwise = Depthwise<Isa, float>::run,
          .integer_depthwise = Depthwise<Isa, uint32_t>::run,
          .stage = Elementwise<Isa>::stage,
          .interleave = Elementwise<Isa>::interleave,
          .decode = Elementwise<Isa>::decode,
          .finish = Finish<Isa>::run,
          .combine = Elementwise<Isa>::combine,
          .combine_fixed_point = Elementwise<Isa>::combine_fixed_point,
          .look_up = Elementwise<Isa>::look_up,
          .multiply_matrices = MatrixProduct<Isa>::run,
          .softmax = Lines<Isa>::softmax,
          .log_softmax = Lines<Isa>::log_softmax,
          .normalize = Lines<Isa>::normalize,
          .window_maximum = Windows<Isa>::maximum,
          .window_average = Windows<Isa>::average};
}

}  // namespace qport::kernels
