// The one problem that every layer is reduced to, and the algorithms that solve it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/layers/filter.h"
#include "runtime/layers/pairing.h"
#include "runtime/plan/planner.h"
#include "runtime/steps/coding.h"

namespace qport::runtime {

// Result pixel (y, x) reads from source pixel (y * stride - top, x * stride - left) on. Whatever lies outside
// the source is padding. All views have contiguous channels.
struct Convolution {
  View source;
  View result;
  std::optional<View> residual;
  std::optional<View> full_bias;  // a bias with the result's shape, in place of the filter's
  Size2 kernel;
  Size2 strides;
  Size2 dilations;
  int64_t top = 0;
  int64_t left = 0;
  int64_t groups = 1;
  reference::Requantization epilogue;

  // The result, and the others that have its shape.
  std::vector<View*> result_views();

  // How many source rows, or columns, so many results read.
  int64_t rows_read(int64_t rows) const {
    return (rows - 1) * strides.height + dilated_extent(kernel.height, dilations.height);
  }
  int64_t columns_read(int64_t columns) const {
    return (columns - 1) * strides.width + dilated_extent(kernel.width, dilations.width);
  }
};

enum class Algorithm : uint8_t {
  Gemm,    // a matrix product for each filter tap, read in place
  Direct,  // the same, with each kernel row read as one run of memory
  Winograd,
  Depthwise,
};

// A filter made ready for one algorithm. It does not depend on the size of the image.
struct PackedFilter {
  Algorithm algorithm = Algorithm::Gemm;
  kernels::Storage staged = kernels::Storage::F32;  // how the kernel wants its source
  bool float_sums = false;
  Bytes bias;  // a sum for each channel

  const kernels::GemmKernel* gemm = nullptr;
  PackedMatrix matrix;
  int64_t tile = 0;  // the side of Winograd's results
  std::optional<PairedMatrix> pairs;
  std::vector<double> wide_bias;  // only when the sums need more than 32 bits

  Bytes taps;  // of a depthwise filter
};

// Each algorithm says whether it applies, packs a filter, and makes the step that uses it.
bool can_multiply_bytes(const kernels::GemmKernel& kernel, const Convolution& problem, const Filter& filter);
PackedFilter pack_for_gemm(const kernels::KernelSet& kernels, const Convolution& problem,
                           const Filter& filter, Algorithm algorithm);
Step gemm_step(const Planner& planner, Convolution problem, std::shared_ptr<const PackedFilter> filter);

bool winograd_applies(const Convolution& problem, const Filter& filter);
PackedFilter pack_for_winograd(const kernels::KernelSet& kernels, const Convolution& problem,
                               const Filter& filter);
Step winograd_step(const Planner& planner, const Convolution& problem,
                   std::shared_ptr<const PackedFilter> filter);

bool depthwise_applies(const Convolution& problem, const Filter& filter);
PackedFilter pack_for_depthwise(const kernels::KernelSet& kernels, const Convolution& problem,
                                const Filter& filter);
Step depthwise_step(const Planner& planner, const Convolution& problem,
                    std::shared_ptr<const PackedFilter> filter);

struct Piece {
  int64_t first;
  int64_t count;

  int64_t end() const { return first + count; }
};

// Cuts [0, total) into pieces of equal size, but for the last.
struct Pieces {
  int64_t total;
  int64_t size;

  // As few as possible of at most that size, and as even as multiples of `unit` can be.
  static Pieces of_at_most(int64_t total, int64_t size, int64_t unit = 1);

  int64_t count() const { return ceil_div(total, size); }
  Piece operator[](int64_t index) const { return {index * size, std::min(size, total - index * size)}; }
};

// Tasks for an algorithm that multiplies bands of rows by panels of a filter.
class BandTasks {
 public:
  BandTasks(int64_t images, Pieces bands, int64_t band_unit, const PackedMatrix& matrix, int threads);

  int64_t count() const { return shares_.count() * images_ * bands_.count(); }
  int64_t band_size() const { return bands_.size; }

  int64_t image(int64_t task) const { return task / bands_.count() % images_; }
  Piece band(int64_t task) const { return bands_[task % bands_.count()]; }
  Piece panels(int64_t task) const { return shares_[task / (images_ * bands_.count())]; }

 private:
  int64_t images_;
  Pieces bands_;
  Pieces shares_;
};

// Copies parts of the source, with their padding, into the storage that a kernel multiplies.
class Stager {
 public:
  Stager(const kernels::KernelSet& kernels, const View& source, kernels::Storage staged);

  // The rows follow each other with no gap.
  void stage(int64_t image, Piece rows, Piece columns, Piece channels, kernels::Output to) const;

 private:
  void stage_pixels(kernels::Input from, int64_t pixels, int64_t channels, kernels::Output to) const;

  const kernels::KernelSet* kernels_;
  Image source_;
  kernels::Storage staged_;
  Bytes padding_;  // a run of pixels that hold the zero points
};

// Finishes sums into their place in the result.
class Sink {
 public:
  Sink(const kernels::KernelSet& kernels, const Convolution& problem, bool float_sums);

  const Image& result() const { return result_; }
  // The pitch at which the sums of a panel are best laid out.
  int64_t sums_pitch(const Panel& panel) const;
  // Where finishing is no more than a clamp, its limits. A kernel that applies them may write the result
  // itself.
  const std::optional<Range>& plain_limits() const { return plain_limits_; }
  // The pixels are counted row by row through the image.
  void write(kernels::Output sums, int64_t image, Piece pixels, Piece channels) const;

 private:
  Image result_;
  std::optional<Image> residual_;
  std::optional<Image> full_bias_;
  bool evenly_spaced_;
  Writer writer_;
  bool float_sums_;
  std::optional<Range> plain_limits_;
};

}  // namespace qport::runtime
