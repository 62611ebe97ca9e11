// The kernels that are written for plain NEON, and not derived from its primitives.
#pragma once

#include "runtime/kernels/kernels.h"

namespace qport::kernels::neon {

GemmKernel float_gemm();
GemmKernel word_gemm();
GemmKernel byte_gemm();

// These do the usual case of a common kernel. For any other call they do nothing, and return false.
bool try_stage(const StageCall& call);
bool try_finish(const FinishCall& call);
bool try_float_depthwise(const DepthwiseCall& call);

}  // namespace qport::kernels::neon
