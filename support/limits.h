// Sizes past which input is refused before anything is allocated. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace qport {

inline constexpr int64_t kMaxFileBytes = (int64_t{1} << 31) - 1;  // also protobuf's and FlatBuffers' limit
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 31;
inline constexpr size_t kMaxRank = 8;
inline constexpr size_t kMaxNodes = 100'000;
inline constexpr int kMaxNesting = 64;
inline constexpr int64_t kMaxImagePixels = 250'000'000;
inline constexpr int64_t kMaxWindowValue = 1 << 16;  // a stride, dilation, pad or pooling window

// The work of a job, in multiply-accumulates or values visited.
inline constexpr int64_t kMaxFoldingWork = int64_t{1} << 29;   // on a model's constants, while it is read
inline constexpr int64_t kMaxFoldingBytes = int64_t{1} << 28;  // of the constants that this makes
inline constexpr int64_t kFoldingPerWeight = 64;               // more of each, for every weight in the file
inline constexpr int64_t kMaxRunWork = int64_t{1} << 42;       // of one run
inline constexpr int64_t kMaxRunBytes = int64_t{1} << 33;      // of the tensors that are alive together

}  // namespace qport
