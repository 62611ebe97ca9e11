// The order in which softmax and normalization add up a line of floats. The reference and every kernel keep
// to it, so they give the same bytes whatever the width of their vectors.
//
// A line is cut into blocks. Within a block, value i is added to partial sum i % kPartialSums, and then the
// upper half of the partial sums is added to the lower until one is left. The blocks add up in a double.
#pragma once

#include <cstdint>

namespace qport {

inline constexpr int kPartialSums = 16;     // the lanes of the widest vector
inline constexpr int64_t kSumBlock = 1024;  // short enough for a float to lose next to nothing

}  // namespace qport
