#include "runtime/layers/convolution.h"

#include <algorithm>

namespace qport::runtime {
namespace {

constexpr int64_t kPaddingPixels = 16;

bool evenly_spaced(const Image& image) { return image.row_pitch == image.width * image.pixel_pitch; }

template <class T>
void add_to_sums(kernels::Output sums, kernels::Input addends, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    T* to = reinterpret_cast<T*>(sums.data + row * sums.pitch);
    const T* from = reinterpret_cast<const T*>(addends.data + row * addends.pitch);
#pragma omp simd
    for (int64_t column = 0; column < columns; ++column) to[column] += from[column];
  }
}

}  // namespace

std::vector<View*> Convolution::result_views() {
  std::vector<View*> views = {&result};
  if (residual) views.push_back(&*residual);
  if (full_bias) views.push_back(&*full_bias);
  return views;
}

Pieces Pieces::of_at_most(int64_t total, int64_t size, int64_t unit) {
  const int64_t count = ceil_div(total, std::max(size / unit * unit, unit));
  return {total, std::min(round_up(ceil_div(total, count), unit), total)};
}

// With few bands, threads share out whichever is larger: the filter, or the rows.
BandTasks::BandTasks(int64_t images, Pieces bands, int64_t band_unit, const PackedMatrix& matrix, int threads)
    : images_(images), bands_(bands), shares_{std::ssize(matrix.panels), std::ssize(matrix.panels)} {
  constexpr int64_t kPlentyPerThread = 8;
  constexpr int64_t kLargeFilterBytes = 256 << 10;
  const int64_t count = images * bands.count();
  if (threads == 1 || count >= kPlentyPerThread * threads) return;
  const int64_t parts = kLeastTasksPerThread * threads;
  const bool few_rows = images * bands.total < band_unit * parts;
  if (shares_.total > 1 && (matrix.bytes > kLargeFilterBytes || few_rows)) {
    shares_.size = ceil_div(shares_.total, count >= kLeastTasksPerThread ? threads : parts);
  } else if (count % parts != 0) {
    bands_.size =
        std::min(round_up(ceil_div(bands.total, round_up(bands.count(), parts)), band_unit), bands.total);
  }
}

Stager::Stager(const kernels::KernelSet& kernels, const View& source, kernels::Storage staged)
    : kernels_(&kernels),
      source_(source),
      staged_(staged),
      padding_(kPaddingPixels * source_.channels * source_.element_bytes) {
  if (!source.type.quantized()) return;
  with_storage_type(source.type.dtype, [&]<class T>(T) {
    T* next = padding_.as<T>();
    for (int64_t pixel = 0; pixel < kPaddingPixels; ++pixel) {
      for (int64_t c = 0; c < source_.channels; ++c)
        *next++ = static_cast<T>(source.type.quant.zero_point(c));
    }
  });
}

void Stager::stage_pixels(kernels::Input from, int64_t pixels, int64_t channels, kernels::Output to) const {
  const bool dense =
      from.pitch == channels * source_.element_bytes && to.pitch == channels * storage_bytes(staged_);
  kernels_->stage(
      {source_.storage, staged_, from, to, dense ? 1 : pixels, dense ? pixels * channels : channels});
}

void Stager::stage(int64_t image, Piece rows, Piece columns, Piece channels, kernels::Output to) const {
  const int64_t channel_offset = channels.first * source_.element_bytes;
  const auto copy = [&](int64_t y, int64_t x, int64_t pixels) {
    stage_pixels({source_.pixel(image, y, x) + channel_offset, source_.pixel_pitch}, pixels, channels.count,
                 to);
    to.data += pixels * to.pitch;
  };
  const auto pad = [&](int64_t pixels) {
    for (; pixels > 0; pixels -= kPaddingPixels) {
      const int64_t count = std::min(pixels, kPaddingPixels);
      stage_pixels({padding_.data() + channel_offset, source_.channels * source_.element_bytes}, count,
                   channels.count, to);
      to.data += count * to.pitch;
    }
  };

  const bool whole_rows = columns.first == 0 && columns.count == source_.width && evenly_spaced(source_);
  if (whole_rows && rows.first >= 0 && rows.end() <= source_.height)
    return copy(rows.first, 0, rows.count * columns.count);
  const int64_t first = std::max<int64_t>(columns.first, 0);
  const int64_t end = std::min(columns.end(), source_.width);
  for (int64_t y = rows.first; y < rows.end(); ++y) {
    if (y < 0 || y >= source_.height || first >= end) {
      pad(columns.count);
    } else {
      pad(first - columns.first);
      copy(y, first, end - first);
      pad(columns.end() - end);
    }
  }
}

Sink::Sink(const kernels::KernelSet& kernels, const Convolution& problem, bool float_sums)
    : result_(problem.result),
      residual_(problem.residual),
      full_bias_(problem.full_bias),
      evenly_spaced_(evenly_spaced(result_) && (!residual_ || evenly_spaced(*residual_)) &&
                     (!full_bias_ || evenly_spaced(*full_bias_))),
      writer_(kernels, problem.epilogue, float_sums, problem.result.type,
              problem.residual ? &problem.residual->type : nullptr, result_.channels),
      float_sums_(float_sums) {
  if (problem.source.type.quantized()) return;
  writer_.allow_inexact();
  const Function& activation = problem.epilogue.activation;
  if (activation.is_clamp() && !problem.result.type.quantized() && !residual_ && !full_bias_ &&
      evenly_spaced_)
    plain_limits_ = {activation.low, activation.high};
}

int64_t Sink::sums_pitch(const Panel& panel) const {
  const bool dense =
      writer_.prefers_dense_sums() && panel.channels * result_.element_bytes == result_.pixel_pitch;
  return (dense ? panel.channels : panel.columns) * kernels::kSumBytes;
}

void Sink::write(kernels::Output sums, int64_t image, Piece pixels, Piece channels) const {
  const int64_t channel_offset = channels.first * result_.element_bytes;
  for (int64_t pixel = pixels.first; pixel < pixels.end();) {
    const int64_t y = evenly_spaced_ ? 0 : pixel / result_.width;
    const int64_t x = pixel - y * result_.width;
    const int64_t count = evenly_spaced_ ? pixels.count : std::min(pixels.end() - pixel, result_.width - x);
    if (full_bias_) {
      const kernels::Input bias = {full_bias_->pixel(image, y, x) + channels.first * kernels::kSumBytes,
                                   full_bias_->pixel_pitch};
      (float_sums_ ? add_to_sums<float> : add_to_sums<uint32_t>)(sums, bias, count, channels.count);
    }
    writer_.write({
        .first_channel = channels.first,
        .sums = {sums.data, sums.pitch},
        .residual =
            residual_ ? kernels::Input{residual_->pixel(image, y, x) + channel_offset, residual_->pixel_pitch}
                      : kernels::Input{},
        .result = {result_.pixel(image, y, x) + channel_offset, result_.pixel_pitch},
        .rows = count,
        .columns = channels.count,
    });
    sums.data += count * sums.pitch;
    pixel += count;
  }
}

}  // namespace qport::runtime
