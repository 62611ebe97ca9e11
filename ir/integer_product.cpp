#include "ir/integer_product.h"

namespace qport {

bool is_uniform_in_matrices(const TensorType& type) {
  return !type.quant.per_channel() || type.quant.axis < std::ssize(type.shape) - 2;
}

bool is_integer_product(const TensorType& left, const TensorType& right) {
  const auto suits = [](const TensorType& type) {
    return type.quantized() && info(type.dtype).bits <= 8 && is_uniform_in_matrices(type);
  };
  return suits(left) && suits(right);
}

int64_t channel_of_matrix(const TensorType& type, const Shape& product, int64_t matrix) {
  if (!type.quant.per_channel()) return 0;
  const Shape leading(product.begin(), product.end() - 2);
  const int64_t axis = type.quant.axis + std::ssize(product) - std::ssize(type.shape);
  return matrix / split_at(leading, axis).inner % type.shape[type.quant.axis];
}

}  // namespace qport
