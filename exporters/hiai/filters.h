// Filter orders that differ between HiAI and the IR.
#pragma once

#include "ir/array.h"

namespace qport::hiai {

// Swaps the first two axes within each group. So it turns a transposed convolution's [I, O / groups, H, W]
// into the IR's [O, I / groups, H, W], and back.
Array swap_channel_axes(const Array& filter, int64_t groups);

}  // namespace qport::hiai
