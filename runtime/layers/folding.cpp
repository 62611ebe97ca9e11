#include "runtime/layers/folding.h"

#include <algorithm>
#include <array>

namespace qport::runtime {

bool folding_pays(const kernels::GemmKernel& kernel, const Convolution& problem, int64_t depth) {
  // With fewer, the time goes to reading the filter, which is half as large in pairs.
  constexpr int64_t kLeastPixels = 4;
  const int64_t pixels = problem.result.type.elements() / problem.result.shape()[1];
  // What lies beyond a segment may be any word, and could overflow a sum even beside a weight of zero.
  return kernel.run != nullptr && problem.source.element_bytes() == 1 && problem.groups == 1 &&
         depth % kernel.depth_unit == 0 && pixels >= kLeastPixels;
}

void fold_filter(int64_t lanes, PackedMatrix& matrix, std::span<double> bias) {
  using Pair = std::array<int16_t, 2>;
  std::vector<Pair> columns(2 * lanes);
  for (const Panel& panel : matrix.panels) {
    std::vector<int64_t> terms(panel.columns);
    auto* vector = reinterpret_cast<Pair*>(matrix.data.data() + panel.offset);
    for (int64_t step = 0; step < matrix.segments * matrix.depth / 4; ++step) {
      for (int64_t first = 0; first < panel.columns; first += lanes, vector += 2 * lanes) {
        std::copy_n(vector, columns.size(), columns.begin());
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const Pair front = vector[lane] = columns[2 * lane];
          const Pair back = vector[lanes + lane] = columns[2 * lane + 1];
          terms[first + lane] += front[0] * back[0] + front[1] * back[1];
        }
      }
    }
    for (int64_t c = 0; c < panel.channels; ++c)
      bias[panel.first_channel + c] -= static_cast<double>(terms[c]);
  }
}

}  // namespace qport::runtime
