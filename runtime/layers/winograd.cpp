// Winograd's F(2, 3) and F(4, 3): a tile of 2 x 2 results for 16 multiplications instead of 36, or one of
// 4 x 4 for 36 instead of 144.
#include <algorithm>

#include "runtime/layers/convolution.h"

namespace qport::runtime {
namespace {

using kernels::kSumBytes;

constexpr int64_t kBorder = 2;  // a tile reads this many more rows and columns than it writes

const kernels::WinogradKernel& transforms_for(const kernels::KernelSet& kernels, const PackedFilter& filter) {
  if (filter.float_sums) return kernels.float_winograd;
  return filter.tile == 2 ? kernels.word_winograd : kernels.wide_winograd;
}

// A band has enough tiles to be worth reading the filter for: more when that has to come from memory.
BandTasks cut_into_bands(const Image& result, const PackedMatrix& matrix, int64_t tile, int threads) {
  constexpr int64_t kCachedFilterBytes = 300 << 10;
  const int64_t tiles = matrix.bytes <= kCachedFilterBytes ? 24 : 56;
  const Pieces bands =
      Pieces::of_at_most(ceil_div(result.height, tile), ceil_div(tiles, ceil_div(result.width, tile)));
  return {result.batch, bands, 1, matrix, threads};
}

class WinogradStep {
 public:
  WinogradStep(const Planner& planner, const Convolution& problem, std::shared_ptr<const PackedFilter> filter)
      : filter_(std::move(filter)),
        transforms_(transforms_for(planner.kernels(), *filter_)),
        tile_(filter_->tile),
        stager_(planner.kernels(), problem.source, filter_->staged),
        sink_(planner.kernels(), problem, filter_->float_sums),
        tasks_(cut_into_bands(sink_.result(), filter_->matrix, tile_, planner.options().threads)),
        top_(problem.top),
        tiles_across_(ceil_div(sink_.result().width, tile_)),
        columns_{-problem.left, tiles_across_ * tile_ + kBorder},
        inputs_(problem.source.shape()[1]),
        pixel_pitch_(inputs_ * storage_bytes(filter_->staged)),
        point_pitch_(round_up(filter_->matrix.depth * storage_bytes(filter_->staged),
                              planner.kernels().lanes * kSumBytes)),
        zeros_(filter_->gemm->max_columns * kSumBytes) {
    const int64_t widest = filter_->matrix.panels[0].columns * kSumBytes;
    for (int64_t tile = 0; tile < band_tiles(); ++tile)
      tile_offsets_.push_back(tile * tile_pitch(point_pitch_));
    band_ = workspace_.reserve(problem.rows_read(tasks_.band_size() * tile_) * columns_.count * pixel_pitch_);
    points_ = workspace_.reserve(band_tiles() * tile_pitch(point_pitch_));
    products_ = workspace_.reserve(band_tiles() * tile_pitch(widest));
    sums_ = workspace_.reserve(tile_ * kPixelsAtOnce * widest);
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
  static constexpr int64_t kPixelsAtOnce = 32;

  // The extra line keeps the tiles out of each other's cache sets.
  int64_t tile_pitch(int64_t point_pitch) const {
    return filter_->matrix.segments * point_pitch + kCacheLine;
  }

  void transform_source(int64_t image, Piece band, std::byte* workspace) const {
    stager_.stage(image, {band.first * tile_ - top_, band.count * tile_ + kBorder}, columns_, {0, inputs_},
                  {workspace + band_, pixel_pitch_});
    const int64_t row_pitch = columns_.count * pixel_pitch_;
    for (int64_t row = 0; row < band.count; ++row) {
      transforms_.to_points({.pixels = workspace + band_ + row * tile_ * row_pitch,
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
    for (int64_t point = 0; point < matrix.segments; ++point) {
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
    const int64_t row_pitch = kPixelsAtOnce * pitch;
    for (int64_t tile = 0; tile < tiles_across_; tile += kPixelsAtOnce / tile_) {
      const int64_t x = tile * tile_;
      const int64_t width = std::min(kPixelsAtOnce, result.width - x);
      transforms_.to_pixels({.pixels = sums,
                             .row_pitch = row_pitch,
                             .pixel_pitch = pitch,
                             .points = products + tile * tile_pitch(pitch),
                             .tile_pitch = tile_pitch(pitch),
                             .point_pitch = pitch,
                             .tiles = ceil_div(width, tile_),
                             .channels = panel.channels,
                             .bias = filter_->bias.data() + panel.first_channel * kSumBytes});
      for (int64_t y = tile_row * tile_; y < std::min((tile_row + 1) * tile_, result.height); ++y) {
        sink_.write({sums + (y - tile_row * tile_) * row_pitch, pitch}, image, {y * result.width + x, width},
                    {panel.first_channel, panel.channels});
      }
    }
  }

  std::shared_ptr<const PackedFilter> filter_;
  kernels::WinogradKernel transforms_;
  int64_t tile_;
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

Step winograd_step(const Planner& planner, const Convolution& problem,
                   std::shared_ptr<const PackedFilter> filter) {
  const int64_t tile = filter->tile;
  WinogradStep work(planner, problem, std::move(filter));
  // After the instruction set come the channels in a block, the side of a tile, and the tiles in a band.
  std::string name =
      text("WINOGRAD:{}:{}:{}:{}", planner.kernels().name, planner.kernels().lanes, tile, work.band_tiles());
  return make_step(std::move(name), std::move(work));
}

}  // namespace qport::runtime
