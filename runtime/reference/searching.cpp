// Operators that find places, or read at places that were computed.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/reference/parts.h"

namespace qport::reference {

Array top_k(const TopK& op, const Array& input, const Shape& shape) {
  const AxisSplit split = split_at(input.shape(), op.axis);
  Array result({DataType::I64, shape});
  int64_t* const found = result.mutable_values<int64_t>().data();
  std::vector<int64_t> order(split.size);
  with_storage_type(input.dtype(), [&]<class T>(T) {
    const auto is_less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const int64_t outer = line / split.inner;
      const int64_t inner = line % split.inner;
      const T* const values = input.values<T>().data() + outer * split.size * split.inner + inner;
      const auto comes_first = [&](int64_t a, int64_t b) {
        if (is_less(values[a * split.inner], values[b * split.inner])) return !op.largest;
        return is_less(values[b * split.inner], values[a * split.inner]) ? op.largest : a < b;
      };
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + op.count, order.end(), comes_first);
      for (int64_t rank = 0; rank < op.count; ++rank) {
        found[(outer * op.count + rank) * split.inner + inner] = order[rank];
      }
    }
  });
  return result;
}

Array grid_sample(const GridSample& op, const Array& map, const Array& grid, const Shape& shape) {
  const Size2 size = spatial_size(map.shape());
  const int64_t channels = shape[1];
  const int64_t places = shape[2] * shape[3];
  Array result({.shape = shape});
  const std::span<float> sums = result.mutable_values<float>();
  const std::span<const float> cells = map.values<float>();
  const std::span<const float> coordinates = grid.values<float>();
  for (int64_t place = 0; place < shape[0] * places; ++place) {
    for (const GridTap& tap : grid_taps(op, size, coordinates[2 * place], coordinates[2 * place + 1])) {
      for (int64_t channel = 0; tap.weight != 0 && channel < channels; ++channel) {
        const int64_t plane = place / places * channels + channel;
        sums[plane * places + place % places] +=
            cells[(plane * size.height + tap.row) * size.width + tap.column] * tap.weight;
      }
    }
  }
  return result;
}

}  // namespace qport::reference
