#include "ir/recoding.h"

namespace qport {

TensorType shifted_to(TensorType type, DataType dtype) {
  if (type.dtype == dtype) return type;
  if (type.quant.zero_points.empty()) type.quant.zero_points = {0};
  for (int32_t& zero_point : type.quant.zero_points) {
    zero_point += info(dtype).lowest_code - info(type.dtype).lowest_code;
  }
  type.dtype = dtype;
  return type;
}

Array shifted_to(const Array& codes, DataType dtype) {
  if (codes.dtype() == dtype) return codes;
  const int32_t shift = info(dtype).lowest_code - info(codes.dtype()).lowest_code;
  std::vector<int64_t> moved = codes.to_integers();
  for (int64_t& code : moved) code += shift;
  return Array::integers(shifted_to(codes.type(), dtype), moved);
}

}  // namespace qport
