// Packs a computed matrix as the GEMM kernels want a filter, anew on every run.
#pragma once

#include "runtime/kernels/kernels.h"

namespace qport::runtime {

// Some columns of a matrix, whose rows and columns may be any distance apart.
struct PanelSource {
  const std::byte* data;
  kernels::Storage storage;
  int32_t zero_point;  // is taken off each code, and the rest must fit the kernel's storage
  int64_t depth;
  int64_t depth_pitch;
  int64_t columns;
  int64_t column_pitch;
};

// Writes GemmCall::panel with so many columns, and zeros where the source has none.
void pack_panel(const kernels::GemmKernel& kernel, const PanelSource& source, int64_t columns,
                std::byte* panel);

}  // namespace qport::runtime
