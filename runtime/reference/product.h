// The integer form of MatMul (ir/integer_product.h).
#pragma once

#include "ir/array.h"
#include "runtime/reference/requantization.h"

namespace qport::reference {

// What the sums are turned into: the result itself, or F32 where its scales vary within a matrix.
TensorType product_sums_type(const TensorType& result);

// For one matrix of a result of that type. It has one channel.
Requantization product_requantization(const TensorType& left, const TensorType& right,
                                      const TensorType& result, int64_t matrix, Rounding rounding);

// Takes plain arrays, and gives product_sums_type(result).
Array integer_product(const Array& left, const Array& right, const TensorType& result, Rounding rounding);

}  // namespace qport::reference
