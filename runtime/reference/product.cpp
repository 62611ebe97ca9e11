#include "runtime/reference/product.h"

#include "ir/integer_product.h"
#include "runtime/reference/parts.h"

namespace qport::reference {
namespace {

// The encoding that holds for one matrix of the product.
TensorType encoding_of_matrix(const TensorType& type, const Shape& product, int64_t matrix) {
  if (!type.quantized()) return {};
  const int64_t channel = channel_of_matrix(type, product, matrix);
  return {
      type.dtype, {1}, {.scale = type.quant.step(channel), .zero_points = {type.quant.zero_point(channel)}}};
}

// The codes, repeated over the product's leading axes.
std::vector<int64_t> codes_of_matrices(const Array& operand, Shape product) {
  std::copy(operand.shape().end() - 2, operand.shape().end(), product.end() - 2);
  return broadcast(operand.viewed_as({operand.dtype(), operand.shape()}), product).to_integers();
}

}  // namespace

TensorType product_sums_type(const TensorType& result) {
  return is_uniform_in_matrices(result) ? TensorType{result.dtype, result.shape, result.quant}
                                        : TensorType{.shape = result.shape};
}

Requantization product_requantization(const TensorType& left, const TensorType& right,
                                      const TensorType& result, int64_t matrix, Rounding rounding) {
  const auto here = [&](const TensorType& type) { return encoding_of_matrix(type, result.shape, matrix); };
  return make_requantization({}, here(left), here(right), here(result), false, rounding);
}

Array integer_product(const Array& left, const Array& right, const TensorType& result, Rounding rounding) {
  const Shape& shape = result.shape;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t depth = left.shape().back();
  const std::vector<int64_t> lefts = codes_of_matrices(left, shape);
  const std::vector<int64_t> rights = codes_of_matrices(right, shape);

  Array product(product_sums_type(result));
  with_storage_type(product.dtype(), [&]<class T>(T) {
    T* next = product.mutable_values<T>().data();
    for (int64_t matrix = 0; matrix < result.elements() / (rows * columns); ++matrix) {
      const Requantization requantization =
          product_requantization(left.type(), right.type(), product.type(), matrix, rounding);
      const int64_t left_zero = encoding_of_matrix(left.type(), shape, matrix).quant.zero_point(0);
      const int64_t right_zero = encoding_of_matrix(right.type(), shape, matrix).quant.zero_point(0);
      for (int64_t cell = 0; cell < rows * columns; ++cell) {
        int64_t sum = 0;
        for (int64_t k = 0; k < depth; ++k) {
          sum += (lefts[(matrix * rows + cell / columns) * depth + k] - left_zero) *
                 (rights[(matrix * depth + k) * columns + cell % columns] - right_zero);
        }
        if constexpr (std::is_same_v<T, float>) {
          *next++ = requantization.real(sum, 0, 0);
        } else {
          *next++ = static_cast<T>(requantization.code(sum, 0, 0));
        }
      }
    }
  });
  return product;
}

}  // namespace qport::reference
