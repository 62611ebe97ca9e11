// Winograd's F(2, 3): a 2 x 2 tile of results for 16 multiplications instead of 36.
//
// The integer form is exact. Its filter transform is doubled along each axis, so that it has no halves, and
// fits int16. The sums are then four times the true ones, and are shifted back.
#include <algorithm>
#include <limits>

#include "runtime/layers/convolution.h"

namespace qport::runtime {
namespace {

using kernels::kSumBytes;

constexpr int64_t kTile = 2;
constexpr int64_t kSide = 4;
constexpr int64_t kPoints = kSide * kSide;
constexpr int64_t kKernel = 3;

// Makes four runs of values from three, each run `count` long.
void transform_runs(const float* from, int64_t count, float half, float* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const float a = from[i];
    const float b = from[count + i];
    const float c = from[2 * count + i];
    to[i] = 2 * half * a;
    to[count + i] = half * (a + b + c);
    to[2 * count + i] = half * (a - b + c);
    to[3 * count + i] = 2 * half * c;
  }
}

// A band has enough tiles to be worth reading the filter for: more when that has to come from memory.
BandTasks cut_into_bands(const Image& result, const PackedMatrix& matrix, int threads) {
  constexpr int64_t kCachedFilterBytes = 300 << 10;
  const int64_t tiles = matrix.bytes <= kCachedFilterBytes ? 24 : 56;
  const Pieces bands =
      Pieces::of_at_most(ceil_div(result.height, kTile), ceil_div(tiles, ceil_div(result.width, kTile)));
  return {result.batch, bands, 1, matrix, threads};
}

class WinogradStep {
 public:
  WinogradStep(const Planner& planner, const Convolution& problem, std::shared_ptr<const PackedFilter> filter)
      : filter_(std::move(filter)),
        transforms_(filter_->float_sums ? planner.kernels().float_winograd : planner.kernels().word_winograd),
        stager_(planner.kernels(), problem.source, filter_->staged),
        sink_(planner.kernels(), problem, filter_->float_sums),
        tasks_(cut_into_bands(sink_.result(), filter_->matrix, planner.options().threads)),
        top_(problem.top),
        tiles_across_(ceil_div(sink_.result().width, kTile)),
        columns_{-problem.left, tiles_across_ * kTile + kSide - kTile},
        inputs_(problem.source.shape()[1]),
        pixel_pitch_(inputs_ * storage_bytes(filter_->staged)),
        point_pitch_(round_up(filter_->matrix.depth * storage_bytes(filter_->staged),
                              planner.kernels().lanes * kSumBytes)),
        zeros_(filter_->gemm->max_columns * kSumBytes) {
    const int64_t widest = filter_->matrix.panels[0].columns * kSumBytes;
    for (int64_t tile = 0; tile < band_tiles(); ++tile)
      tile_offsets_.push_back(tile * tile_pitch(point_pitch_));
    band_ = workspace_.reserve(problem.rows_read(tasks_.band_size() * kTile) * columns_.count * pixel_pitch_);
    points_ = workspace_.reserve(band_tiles() * tile_pitch(point_pitch_));
    products_ = workspace_.reserve(band_tiles() * tile_pitch(widest));
    sums_ = workspace_.reserve(kTile * kTile * kTilesAtOnce * widest);
  }

  int64_t band_tiles() const { return tasks_.band_size() * tiles_across_; }
  int64_t tasks() const { return tasks_.count(); }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t image = tasks_.image(task);
    const Piece band = tasks_.band(task);
    transform_source(image, band, workspace);
    const Piece panels = tasks_.panels(task);
    for (int64_t index = panels.first; index < panels.end(); ++index) {
      const Panel& panel = filter_->matrix.panels[index];
      multiply(panel, band.count * tiles_across_, workspace);
      for (int64_t row = 0; row < band.count; ++row) {
        std::byte* products =
            workspace + products_ + row * tiles_across_ * tile_pitch(panel.columns * kSumBytes);
        finish_row(panel, image, band.first + row, products, workspace + sums_);
      }
    }
  }

 private:
  static constexpr int64_t kTilesAtOnce = 16;

  // The extra line keeps the tiles out of each other's cache sets.
  static int64_t tile_pitch(int64_t point_pitch) { return kPoints * point_pitch + kCacheLine; }

  void transform_source(int64_t image, Piece band, std::byte* workspace) const {
    stager_.stage(image, {band.first * kTile - top_, band.count * kTile + kSide - kTile}, columns_,
                  {0, inputs_}, {workspace + band_, pixel_pitch_});
    const int64_t row_pitch = columns_.count * pixel_pitch_;
    for (int64_t row = 0; row < band.count; ++row) {
      transforms_.to_points({.pixels = workspace + band_ + row * kTile * row_pitch,
                             .row_pitch = row_pitch,
                             .pixel_pitch = pixel_pitch_,
                             .points = workspace + points_ + tile_offsets_[row * tiles_across_],
                             .tile_pitch = tile_pitch(point_pitch_),
                             .point_pitch = point_pitch_,
                             .tiles = tiles_across_,
                             .channels = inputs_});
    }
  }

  void multiply(const Panel& panel, int64_t tiles, std::byte* workspace) const {
    const PackedMatrix& matrix = filter_->matrix;
    const int64_t point_bytes = matrix.depth * panel.columns * storage_bytes(filter_->staged);
    const int64_t product_pitch = panel.columns * kSumBytes;
    for (int64_t point = 0; point < kPoints; ++point) {
      const int64_t source_offset = point * point_pitch_;
      const std::byte* weights = matrix.data.data() + panel.offset + point * point_bytes;
      const int64_t bytes_left = matrix.bytes - panel.offset - (point + 1) * point_bytes;
      filter_->gemm->run({.source = workspace + points_,
                          .row_offsets = tile_offsets_.data(),
                          .rows = tiles,
                          .segment_offsets = &source_offset,
                          .segments = 1,
                          .depth = matrix.depth,
                          .panel = weights,
                          .columns = panel.columns,
                          .initial = zeros_.data(),
                          .sums = {workspace + products_ + point * product_pitch, tile_pitch(product_pitch)},
                          .upcoming = weights + point_bytes,
                          .upcoming_bytes = std::min(point_bytes, bytes_left)});
    }
  }

  void finish_row(const Panel& panel, int64_t image, int64_t tile_row, std::byte* products,
                  std::byte* sums) const {
    const Image& result = sink_.result();
    const int64_t pitch = panel.columns * kSumBytes;
    const int64_t row_pitch = kTilesAtOnce * kTile * pitch;
    for (int64_t tile = 0; tile < tiles_across_; tile += kTilesAtOnce) {
      const int64_t x = tile * kTile;
      const int64_t width = std::min(kTilesAtOnce * kTile, result.width - x);
      transforms_.to_pixels({.pixels = sums,
                             .row_pitch = row_pitch,
                             .pixel_pitch = pitch,
                             .points = products + tile * tile_pitch(pitch),
                             .tile_pitch = tile_pitch(pitch),
                             .point_pitch = pitch,
                             .tiles = ceil_div(width, kTile),
                             .channels = panel.channels,
                             .bias = filter_->bias.data() + panel.first_channel * kSumBytes});
      for (int64_t y = tile_row * kTile; y < std::min((tile_row + 1) * kTile, result.height); ++y) {
        sink_.write({sums + y % kTile * row_pitch, pitch}, image, {y * result.width + x, width},
                    {panel.first_channel, panel.channels});
      }
    }
  }

  std::shared_ptr<const PackedFilter> filter_;
  kernels::WinogradKernel transforms_;
  Stager stager_;
  Sink sink_;
  BandTasks tasks_;
  int64_t top_;
  int64_t tiles_across_;
  Piece columns_;
  int64_t inputs_;
  int64_t pixel_pitch_;
  int64_t point_pitch_;
  Bytes zeros_;
  std::vector<int64_t> tile_offsets_;
  WorkspaceLayout workspace_;
  int64_t band_ = 0;
  int64_t points_ = 0;
  int64_t products_ = 0;
  int64_t sums_ = 0;
};

}  // namespace

bool winograd_applies(const Convolution& problem, const Filter& filter) {
  if (problem.kernel != Size2{kKernel, kKernel} || problem.strides != Size2{} ||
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
  const kernels::GemmKernel& kernel = floats ? kernels.float_gemm : kernels.word_gemm;
  std::vector<float> rows(kSide * kKernel * filter.inputs);
  std::vector<float> points(kPoints * filter.inputs);
  const auto points_of = [&](int64_t output) {
    const float half = floats ? 0.5F : 1;
    transform_runs(filter.channel(output).data(), kKernel * filter.inputs, half, rows.data());
    for (int64_t y = 0; y < kSide; ++y) {
      transform_runs(&rows[y * kKernel * filter.inputs], filter.inputs, half,
                     &points[y * kSide * filter.inputs]);
    }
    return std::span<const float>(points);
  };
  return {.algorithm = Algorithm::Winograd,
          .staged = kernel.source,
          .float_sums = floats,
          .bias = pack_sums(folded_bias(filter, problem.source.type, kernel.source), floats),
          .gemm = &kernel,
          .matrix = pack_matrix(kernel, kernels.lanes, filter, kPoints, filter.inputs, points_of)};
}

Step winograd_step(const Planner& planner, const Convolution& problem,
                   std::shared_ptr<const PackedFilter> filter) {
  WinogradStep work(planner, problem, std::move(filter));
  // After the instruction set come the channels in a block, the side of a tile, and the tiles in a band.
  std::string name =
      text("WINOGRAD:{}:{}:{}:{}", planner.kernels().name, planner.kernels().lanes, kTile, work.band_tiles());
  return make_step(std::move(name), std::move(work));
}

}  // namespace qport::runtime
