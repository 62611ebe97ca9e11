// When a MatMul multiplies codes. It then sums (left - zero point) * (right - zero point) in 32 bits, and
// finishes the sums as a layer does, with left scale * right scale in place of the bias scale.
// Any other MatMul works on real values.
#pragma once

#include <cstdint>

#include "ir/types.h"

namespace qport {

// Both operands have at most 8 bits, and one scale and zero point for each matrix. Those may differ along a
// leading axis, as from one head of attention to the next.
bool is_integer_product(const TensorType& left, const TensorType& right);

// The longest sum that fits 32 bits for any 8-bit codes and zero points.
inline constexpr int64_t kSafeProductDepth = INT32_MAX / (255 * 255);

// The channel of an operand or result that goes with one of the product's matrices, counted row-major over
// the leading axes of `product`.
int64_t channel_of_matrix(const TensorType& type, const Shape& product, int64_t matrix);

// Whether each of its matrices has one scale and zero point.
bool is_uniform_in_matrices(const TensorType& type);

}  // namespace qport
