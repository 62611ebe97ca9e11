// Winograd's inner product of 1968, for CPUs that add faster than they multiply:
//
//   x0 w0 + x2 w2 = (x0 + w2) (x2 + w0) - x0 x2 - w0 w2
//
// The sums of 8-bit codes and weights fit 16 bits, so this is exact. The weights' terms go into the bias, and
// the codes' are found once for all output channels.
#pragma once

#include <span>

#include "runtime/layers/convolution.h"

namespace qport::runtime {

// `depth` is that of one segment.
bool folding_pays(const kernels::GemmKernel& kernel, const Convolution& problem, int64_t depth);

// Takes the weights' terms off each channel's bias.
void fold_into_bias(const PackedMatrix& matrix, std::span<double> bias);

}  // namespace qport::runtime
