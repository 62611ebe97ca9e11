// Depthwise convolution. A task walks down a strip of columns and channels that is narrow enough for the
// first-level cache, and keeps the source rows that it still needs in a ring.
#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/layers/convolution.h"

namespace qport::runtime {
namespace {

using kernels::kByteBlock;
using kernels::kSumBytes;
using kernels::Storage;

constexpr int64_t kMaxKernelHeight = 64;
// Short rows are finished several at a time.
constexpr int64_t kPixelsAtOnce = 24;
constexpr double kLargestExactFloat = 1 << 24;
constexpr double kLargestCode = 255;

constexpr int64_t kByteRows = 4;  // in a column of a filter for byte_depthwise

int64_t pairs_in(Size2 kernel) {
  return kernel.height / 2 * kernel.width + kernel.height % 2 * ceil_div(kernel.width, 2);
}

struct Kernel {
  void (*run)(const kernels::DepthwiseCall&);
  int64_t block;          // it takes a multiple of this many channels
  int64_t channel_bytes;  // of the packed filter
};

Kernel kernel_for(const kernels::KernelSet& kernels, Storage staged, Size2 size) {
  if (staged == Storage::S8) return {kernels.byte_depthwise, kByteBlock, size.width * kByteRows};
  if (staged == Storage::U8) return {kernels.pair_depthwise, kernels.lanes, pairs_in(size) * kSumBytes};
  return {staged == Storage::F32 ? kernels.float_depthwise : kernels.integer_depthwise, kernels.lanes,
          size.height * size.width * kSumBytes};
}

struct Strips {
  Pieces channels;
  Pieces columns;
  Pieces rows;
};

Strips cut_into_strips(const Convolution& problem, Storage staged, int64_t block, int threads) {
  constexpr int64_t kCacheBytes = 24 << 10;
  constexpr int64_t kLeastColumns = 14;
  constexpr int64_t kBandRows = 32;
  const Image result(problem.result);
  // The values in one staged row. The ring has one for each row read, and the sums need another.
  const int64_t budget = kCacheBytes / (problem.rows_read(1) * storage_bytes(staged) + kSumBytes);
  const int64_t least_width = problem.columns_read(std::min(result.width, kLeastColumns));
  const Pieces channels = Pieces::of_at_most(result.channels, budget / least_width, block);
  const int64_t width =
      (budget / round_up(channels.size, block) - problem.columns_read(1)) / problem.strides.width + 1;
  const Pieces columns =
      Pieces::of_at_most(result.width, std::max({width, kLeastColumns, problem.columns_read(1)}));
  int64_t bands = ceil_div(result.height, std::max(kBandRows, 4 * problem.rows_read(1)));
  if (bands * result.batch * channels.count() * columns.count() % threads != 0)
    bands = round_up(bands, threads);
  return {channels, columns, {result.height, ceil_div(result.height, bands)}};
}

class DepthwiseStep {
 public:
  DepthwiseStep(const Planner& planner, const Convolution& problem,
                std::shared_ptr<const PackedFilter> filter)
      : problem_(problem),
        filter_(std::move(filter)),
        kernel_(kernel_for(planner.kernels(), filter_->staged, problem.kernel)),
        stager_(planner.kernels(), problem.source, filter_->staged),
        sink_(planner.kernels(), problem, filter_->float_sums),
        strips_(cut_into_strips(problem, filter_->staged, kernel_.block, planner.options().threads)),
        ring_rows_(problem.rows_read(1)),
        overwrites_padding_(pixel_pitch(1) < planner.kernels().lanes * kSumBytes),
        ring_pitch_(row_pitch(problem.columns_read(strips_.columns.size))),
        ring_(workspace_.reserve(ring_rows_ * ring_pitch_)),
        rows_at_once_(strips_.columns.count() == 1 ? ceil_div(kPixelsAtOnce, strips_.columns.size) : 1),
        sums_(workspace_.reserve(rows_at_once_ * strips_.columns.size * padded(strips_.channels.size) *
                                 kSumBytes)) {}

  int64_t tasks() const {
    return sink_.result().batch * strips_.rows.count() * strips_.columns.count() * strips_.channels.count();
  }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const auto next = [&](const Pieces& pieces) {
      const Piece piece = pieces[task % pieces.count()];
      task /= pieces.count();
      return piece;
    };
    const Piece channels = next(strips_.channels);
    const Piece columns = next(strips_.columns);
    const Piece rows = next(strips_.rows);
    run_strip(task, rows, columns, channels, workspace);
  }

 private:
  int64_t padded(int64_t channels) const { return round_up(channels, kernel_.block); }
  int64_t pixel_pitch(int64_t channels) const { return padded(channels) * storage_bytes(filter_->staged); }

  int64_t row_pitch(int64_t columns) const {
    const int64_t pitch = pixel_pitch(strips_.channels.size);
    return overwrites_padding_ ? round_up((columns + 1) * pitch, kCacheLine) + kCacheLine : columns * pitch;
  }

  void run_strip(int64_t image, Piece rows, Piece columns, Piece channels, std::byte* workspace) const {
    const int64_t pitch = pixel_pitch(channels.count);
    const int64_t sums_pitch = padded(channels.count) * kSumBytes;
    const Size2 kernel = problem_.kernel;
    std::array<const std::byte*, kMaxKernelHeight> kernel_rows = {};
    kernels::DepthwiseCall call = {
        .rows = kernel_rows.data(),
        .kernel_height = kernel.height,
        .kernel_width = kernel.width,
        .stride = problem_.strides.width,
        .dilation = problem_.dilations.width,
        .width = columns.count,
        .channels = padded(channels.count),
        .weights = filter_->taps.data() + channels.first * kernel_.channel_bytes,
        .bias = filter_->bias.data() + channels.first * kSumBytes,
        .round_sums = filter_->staged == Storage::F32 && !filter_->float_sums,
    };
    if (sink_.plain_limits() && call.channels == channels.count) call.limits = &*sink_.plain_limits();
    const Piece read = {columns.first * problem_.strides.width - problem_.left,
                        problem_.columns_read(columns.count)};
    const int64_t first_inside = std::clamp<int64_t>(0, read.first, read.end());
    const Piece inside = {first_inside,
                          std::clamp(problem_.source.shape()[3], first_inside, read.end()) - first_inside};
    const Piece restaged = overwrites_padding_ ? Piece{first_inside, read.end() - first_inside} : inside;
    const auto wrapped = [&](int64_t slot) { return slot < ring_rows_ ? slot : slot - ring_rows_; };
    int64_t oldest = 0;
    int64_t unfinished = 0;
    for (int64_t y = rows.first; y < rows.end(); ++y) {
      const int64_t end = y * problem_.strides.height - problem_.top + ring_rows_;
      const int64_t fresh = y == rows.first ? ring_rows_ : std::min(problem_.strides.height, ring_rows_);
      for (int64_t row = end - fresh; row < end; ++row, oldest = wrapped(oldest + 1)) {
        // The padding at a row's ends is staged once, and stays in the ring.
        const Piece part = y == rows.first ? read : restaged;
        stager_.stage(image, {row, 1}, part, channels,
                      {workspace + ring_ + oldest * ring_pitch_ + (part.first - read.first) * pitch, pitch});
      }
      for (int64_t k = 0; k < kernel.height; ++k) {
        kernel_rows[k] = workspace + ring_ + wrapped(oldest + k * problem_.dilations.height) * ring_pitch_;
      }
      if (call.limits != nullptr) {
        const Image& result = sink_.result();
        call.result = {result.pixel(image, y, columns.first) + channels.first * kSumBytes,
                       result.pixel_pitch};
        kernel_.run(call);
        continue;
      }
      call.sums = workspace + sums_ + unfinished * columns.count * sums_pitch;
      kernel_.run(call);
      if (++unfinished < rows_at_once_ && y + 1 < rows.end()) continue;
      const int64_t first_pixel = (y + 1 - unfinished) * sink_.result().width + columns.first;
      sink_.write({workspace + sums_, sums_pitch}, image, {first_pixel, unfinished * columns.count},
                  channels);
      unfinished = 0;
    }
  }

  Convolution problem_;
  std::shared_ptr<const PackedFilter> filter_;
  Kernel kernel_;
  Stager stager_;
  Sink sink_;
  Strips strips_;
  int64_t ring_rows_;
  bool overwrites_padding_;  // staging writes whole vectors, and a pixel may end inside one
  int64_t ring_pitch_;
  WorkspaceLayout workspace_;
  int64_t ring_;
  int64_t rows_at_once_;
  int64_t sums_;
};

bool takes_bytes(const kernels::KernelSet& kernels, const Convolution& problem, const Filter& filter) {
  return kernels.byte_depthwise != nullptr && can_multiply_bytes(kernels.byte_gemm, problem, filter) &&
         filter.size == Size2{3, 3} && problem.strides.width <= 2 && problem.dilations.width == 1;
}

PackedFilter pack_as_bytes(const Convolution& problem, const Filter& filter) {
  const auto [height, width] = filter.size;
  Bytes taps(round_up(filter.outputs, kByteBlock) * width * kByteRows);
  for (int64_t c = 0; c < filter.outputs; ++c) {
    for (int64_t x = 0; x < width; ++x) {
      int8_t* column =
          taps.as<int8_t>() + ((c / kByteBlock * width + x) * kByteBlock + c % kByteBlock) * kByteRows;
      for (int64_t y = 0; y < height; ++y) column[y] = static_cast<int8_t>(filter.channel(c)[y * width + x]);
    }
  }
  return {.algorithm = Algorithm::Depthwise,
          .staged = Storage::S8,
          .bias = pack_sums(folded_bias(filter, problem.source.type, Storage::S8), false),
          .taps = std::move(taps)};
}

bool takes_pairs(const kernels::KernelSet& kernels, const Convolution& problem) {
  const int64_t width = problem.kernel.width;
  return kernels.pair_depthwise != nullptr && problem.source.element_bytes() == 1 &&
         (width == 3 || width == 5 || width == 7) && problem.strides.width <= 2 &&
         problem.dilations.width == 1;
}

PackedFilter pack_as_pairs(int64_t lanes, const Convolution& problem, const Filter& filter) {
  const auto [height, width] = filter.size;
  const int64_t pairs = pairs_in(filter.size);
  Bytes taps(round_up(filter.outputs, lanes) * pairs * kSumBytes);
  for (int64_t c = 0; c < filter.outputs; ++c) {
    const float* weight = filter.channel(c).data();
    for (int64_t y = 0; y < height; ++y) {
      const bool row_is_alone = y / 2 == height / 2;
      for (int64_t x = 0; x < width; ++x) {
        const int64_t pair = c / lanes * pairs + y / 2 * width + (row_is_alone ? x / 2 : x);
        taps.as<int16_t>()[(pair * lanes + c % lanes) * 2 + (row_is_alone ? x : y) % 2] =
            static_cast<int16_t>(*weight++);
      }
    }
  }
  return {.algorithm = Algorithm::Depthwise,
          .staged = Storage::U8,
          .bias = pack_sums(folded_bias(filter, problem.source.type, Storage::U8), false),
          .taps = std::move(taps)};
}

}  // namespace

bool depthwise_applies(const Convolution& problem, const Filter& filter) {
  return filter.inputs == 1 && filter.outputs == filter.groups && filter.size.height <= kMaxKernelHeight &&
         fits_32_bits(filter, problem.source.type);
}

PackedFilter pack_for_depthwise(const kernels::KernelSet& kernels, const Convolution& problem,
                                const Filter& filter) {
  if (takes_bytes(kernels, problem, filter)) return pack_as_bytes(problem, filter);
  if (takes_pairs(kernels, problem)) return pack_as_pairs(kernels.lanes, problem, filter);
  const TensorType& source = problem.source.type;
  const std::vector<double> bias = folded_bias(filter, source, Storage::F32);
  const double largest_sum = filter.largest_total * kLargestCode;
  const auto stays_exact = [&](double value) { return largest_sum + std::abs(value) <= kLargestExactFloat; };
  const bool floats = !source.quantized() || (problem.source.element_bytes() == 1 && stays_exact(0));
  const bool float_sums =
      !source.quantized() || (floats && !problem.full_bias && std::ranges::all_of(bias, stays_exact) &&
                              problem.epilogue.form != reference::Requantization::Form::FixedPoint);

  const int64_t lanes = kernels.lanes;
  std::vector<double> taps(round_up(filter.outputs, lanes) * filter.taps());
  for (int64_t c = 0; c < filter.outputs; ++c) {
    for (int64_t tap = 0; tap < filter.taps(); ++tap) {
      taps[(c / lanes * filter.taps() + tap) * lanes + c % lanes] = filter.channel(c)[tap];
    }
  }
  return {.algorithm = Algorithm::Depthwise,
          .staged = floats ? Storage::F32 : Storage::S32,
          .float_sums = float_sums,
          .bias = pack_sums(bias, float_sums),
          .taps = pack_sums(taps, floats)};
}

Step depthwise_step(const Planner& planner, const Convolution& problem,
                    std::shared_ptr<const PackedFilter> filter) {
  return make_step(text("DEPTHWISE:{}", planner.kernels().name),
                   DepthwiseStep(planner, problem, std::move(filter)));
}

}  // namespace qport::runtime
