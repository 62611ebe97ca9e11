// Chooses Winograd's tile for a layer, and transforms the filter for it.
//
// The integer forms are exact. Their filter transforms are scaled so that they have no fractions, and fit
// int16. The sums are then 4 times the true ones for a tile of 2, and 576 times for a tile of 4.
#include <algorithm>
#include <array>
#include <limits>

#include "runtime/layers/convolution.h"

namespace qport::runtime {
namespace {

constexpr int64_t kWinogradKernel = 3;

// A row for each point: what it takes of the three taps along an axis.
using TapWeights = std::span<const std::array<float, kWinogradKernel>>;
constexpr std::array<float, kWinogradKernel> kForFloats[] = {
    {1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr std::array<float, kWinogradKernel> kForWords[] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
constexpr std::array<float, kWinogradKernel> kForWideWords[] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                                                {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};

// Makes a run of values for each point from three runs, each `count` long.
void transform_runs(TapWeights points, const float* from, int64_t count, float* to) {
  for (const auto& point : points) {
    const float first = point[0];
    const float second = point[1];
    const float third = point[2];
#pragma omp simd
    for (int64_t i = 0; i < count; ++i)
      to[i] = first * from[i] + second * from[count + i] + third * from[2 * count + i];
    to += count;
  }
}

bool wide_tiles_are_exact(const Convolution& problem, const Filter& filter) {
  constexpr float kFilterGrowth = 12 * 12;
  constexpr double kLargestSum = std::numeric_limits<int32_t>::max() >> 6;  // the factor of 9 may wrap around
  const double largest_code = storage_of(problem.source.type.dtype) == kernels::Storage::S8 ? 128 : 255;
  return std::max(filter.highest, -filter.lowest) * kFilterGrowth <= std::numeric_limits<int16_t>::max() &&
         filter.largest_total * largest_code <= kLargestSum;
}

// They have to save enough products to pay for their transforms, and for reading a filter 9/4 as large.
bool wide_tiles_pay(const Convolution& problem, const Filter& filter) {
  constexpr int64_t kFilterBytesPerTile = 80 << 10;  // timed on ResNet-18 and SqueezeNet, with AVX2
  constexpr int64_t kMostFilterBytes = 4 << 20;
  const Size2 size = spatial_size(problem.result.shape());
  const auto tiles = [&](int64_t side) { return ceil_div(size.height, side) * ceil_div(size.width, side); };
  const int64_t filter_bytes = filter.inputs * filter.outputs * 36 * int64_t{sizeof(int16_t)};
  return tiles(4) * 36 <= tiles(2) * 16 * 3 / 4 &&
         filter_bytes <= std::min(tiles(4) * kFilterBytesPerTile, kMostFilterBytes);
}

}  // namespace

bool winograd_applies(const Convolution& problem, const Filter& filter) {
  if (problem.kernel != Size2{kWinogradKernel, kWinogradKernel} || problem.strides != Size2{} ||
      problem.dilations != Size2{} || problem.groups != 1) {
    return false;
  }
  constexpr double kLargestScaledCode = 4 * 255;
  return !problem.source.type.quantized() ||
         (problem.source.element_bytes() == 1 &&
          filter.largest_total * kLargestScaledCode <= std::numeric_limits<int32_t>::max());
}

PackedFilter pack_for_winograd(const kernels::KernelSet& kernels, const Convolution& problem,
                               const Filter& filter) {
  const bool floats = !problem.source.type.quantized();
  const bool wide = !floats && wide_tiles_are_exact(problem, filter) && wide_tiles_pay(problem, filter);
  const TapWeights transform = wide ? TapWeights(kForWideWords) : TapWeights(floats ? kForFloats : kForWords);
  const int64_t side = std::ssize(transform);
  const kernels::GemmKernel& kernel = floats ? kernels.float_gemm : kernels.word_gemm;
  std::vector<float> rows(side * kWinogradKernel * filter.inputs);
  std::vector<float> points(side * side * filter.inputs);
  const auto points_of = [&](int64_t output) {
    transform_runs(transform, filter.channel(output).data(), kWinogradKernel * filter.inputs, rows.data());
    for (int64_t y = 0; y < side; ++y) {
      transform_runs(transform, &rows[y * kWinogradKernel * filter.inputs], filter.inputs,
                     &points[y * side * filter.inputs]);
    }
    return std::span<const float>(points);
  };
  return {.algorithm = Algorithm::Winograd,
          .staged = kernel.source,
          .float_sums = floats,
          .bias = pack_sums(folded_bias(filter, problem.source.type, kernel.source), floats),
          .gemm = &kernel,
          .matrix = pack_matrix(kernel, kernels.lanes, filter, side * side, filter.inputs, points_of),
          .tile = side - kWinogradKernel + 1};
}

}  // namespace qport::runtime
