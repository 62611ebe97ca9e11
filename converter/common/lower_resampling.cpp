// Resizing with a filter wider than the IR's Resize has: a weighted sum of Gathers along each axis.
#include <algorithm>
#include <array>
#include <cmath>

#include "converter/common/lowerings.h"
#include "ir/geometry.h"
#include "ir/shape_rules.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

// Each cell within reach costs three nodes. This lets a cubic filter shrink a map 128 times.
constexpr int64_t kMaxResamplingReach = 256;

// The triangle, or Keys' cubic convolution kernel.
double filter_weight(const Resampling& filter, double distance) {
  if (!filter.cubic) return std::max(0.0, 1 - distance);
  const double a = *filter.cubic;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

// For every output cell, one input cell and its share.
struct Tap {
  std::vector<int64_t> cells;
  std::vector<float> weights;
};

std::vector<Tap> filter_taps(const Resampling& filter, const Resize& op, int64_t input, int64_t output,
                             float factor) {
  const double scale = op.size ? static_cast<double>(output) / static_cast<double>(input) : factor;
  const double squeeze = filter.antialias ? std::min(scale, 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((filter.cubic ? 2 : 1) / squeeze));
  require(reach <= kMaxResamplingReach,
          "antialiasing from {} cells to {} reads {} cells to each side, and the limit is {}", input, output,
          reach, kMaxResamplingReach);
  std::vector<Tap> taps(2 * reach);
  for (int64_t index = 0; index < output; ++index) {
    const double position = resize_source_position(op, index, input, output, factor);
    int64_t cell = static_cast<int64_t>(std::floor(position)) - reach + 1;
    double total = 0;
    for (Tap& tap : taps) {
      const bool counts = !filter.excludes_outside || (cell >= 0 && cell < input);
      const double weight =
          counts ? filter_weight(filter, std::abs(static_cast<double>(cell) - position) * squeeze) : 0;
      tap.cells.push_back(std::clamp<int64_t>(cell++, 0, input - 1));
      tap.weights.push_back(static_cast<float>(weight));
      total += weight;
    }
    for (Tap& tap : taps) tap.weights.back() = static_cast<float>(tap.weights.back() / total);
  }
  return taps;
}

TensorId resampled_axis(Importer& build, TensorId x, int64_t axis, std::vector<Tap> taps) {
  // The light taps are added first, so that in integers few sums are rounded at the full range.
  std::ranges::stable_sort(taps, {}, [](const Tap& tap) { return std::ranges::max(tap.weights); });
  OptionalId sum;
  for (const Tap& tap : taps) {
    const TensorId cells = build.add(Gather{axis}, {x, build.integers(tap.cells, DataType::I32)});
    const TensorId weights = build.constant(Array::floats({std::ssize(tap.weights)}, tap.weights));
    const TensorId share = build.binary(BinaryKind::Mul, cells, along_axis(build, weights, axis, 4));
    sum = sum ? build.binary(BinaryKind::Add, *sum, share) : share;
  }
  return *sum;
}

}  // namespace

TensorId resample(Importer& build, const Resampling& filter, const Resize& op, TensorId x) {
  const Size2 input = spatial_size(build.shape(x));
  const Size2 output = spatial_size(infer_type(op, std::array{build.type(x)}).shape);
  if (output.width != input.width || op.width_factor != 1) {
    x = resampled_axis(build, x, 3, filter_taps(filter, op, input.width, output.width, op.width_factor));
  }
  if (output.height != input.height || op.height_factor != 1) {
    x = resampled_axis(build, x, 2, filter_taps(filter, op, input.height, output.height, op.height_factor));
  }
  return x;
}

}  // namespace qport::lower
