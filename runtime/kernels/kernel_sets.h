// The one list of instruction sets, from which sessions choose and over which the tests loop.
#pragma once

#include <span>

#include "runtime/kernels/kernels.h"

namespace qport::kernels {

// Those that this CPU can run, best first. There is always one.
std::span<const KernelSet> available_sets();

// Each is defined in a file built for its own instructions, and may be called only if the CPU has them.
KernelSet avx2_set();
KernelSet avx2_folded_set();
KernelSet avx_vnni_set();
KernelSet avx512_set();
KernelSet avx512_vnni_set();
KernelSet neon_set();
KernelSet neon_dot_set();
KernelSet neon_i8mm_set();
KernelSet portable_set();

}  // namespace qport::kernels
