#include "runtime/layers/folding.h"

namespace qport::runtime {

bool folding_pays(const kernels::GemmKernel& kernel, const Convolution& problem, int64_t depth) {
  // With fewer, the time goes to reading the filter, which is half as large in pairs.
  constexpr int64_t kLeastPixels = 4;
  const int64_t pixels = problem.result.type.elements() / problem.result.shape()[1];
  // What lies beyond a segment may be any word, and could overflow a sum even beside a weight of zero.
  return kernel.run != nullptr && problem.source.element_bytes() == 1 && problem.groups == 1 &&
         depth % kernel.depth_unit == 0 && pixels >= kLeastPixels;
}

void fold_into_bias(const PackedMatrix& matrix, std::span<double> bias) {
  for (const Panel& panel : matrix.panels) {
    const int64_t plane = 2 * panel.columns;
    std::vector<int64_t> terms(plane);
    const auto* front = reinterpret_cast<const int16_t*>(matrix.data.data() + panel.offset);
    for (int64_t step = 0; step < matrix.segments * matrix.depth / 4; ++step, front += 2 * plane) {
      for (int64_t i = 0; i < plane; ++i) terms[i] += int64_t{front[i]} * front[plane + i];
    }
    for (int64_t c = 0; c < panel.channels; ++c)
      bias[panel.first_channel + c] -= static_cast<double>(terms[2 * c] + terms[2 * c + 1]);
  }
}

}  // namespace qport::runtime
