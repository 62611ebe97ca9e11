// Convolution as matrix products over a band of source rows. There is no im2col copy: each result pixel
// has an offset into the band, and each tap or kernel row adds another.
#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/layers/convolution.h"
#include "runtime/layers/folding.h"

namespace qport::runtime {
namespace {

using kernels::kSumBytes;

// A multiple of every kernel's tile height.
constexpr int64_t kRowUnit = 24;
constexpr int64_t kSumsBytes = 12 << 10;
constexpr int64_t kFirstCacheBytes = 16 << 10;
constexpr int64_t kSecondCacheBytes = 256 << 10;

// Products of a 16-bit code and a weight, which is at most 255 from its zero point, that fit 32 bits.
constexpr int64_t kWideChunk = 256;

bool is_pointwise(const Convolution& problem) {
  return problem.kernel == Size2{} && problem.top == 0 && problem.left == 0 &&
         problem.rows_read(problem.result.shape()[2]) <= problem.source.shape()[2] &&
         problem.columns_read(problem.result.shape()[3]) <= problem.source.shape()[3];
}

// Drops the pixels that a stride skips. Where the rest are evenly spaced, they become one long column.
void simplify_pointwise(Convolution& problem) {
  const Shape shape = problem.result.shape();
  problem.source = problem.source.sliced(2, {0, shape[2], problem.strides.height})
                       .sliced(3, {0, shape[3], problem.strides.width});
  problem.strides = {};
  std::vector<View*> views = problem.result_views();
  views.push_back(&problem.source);
  if (!std::ranges::all_of(views, [](const View* view) { return view->row_pitch(1).has_value(); })) return;
  for (View* view : views) {
    const int64_t pitch = view->row_pitch(1).value();
    view->type.shape = {1, view->shape()[1], shape[0] * shape[2] * shape[3], 1};
    view->pitches = {0, view->element_bytes(), pitch, pitch};
  }
}

// A small filter stays in the cache, so bands are kept small too. A large one is read once for each band.
BandTasks cut_into_bands(const Convolution& problem, const PackedFilter& filter, int threads) {
  const Image result(problem.result);
  const int64_t pixel_bytes = problem.source.shape()[1] * storage_bytes(filter.staged) *
                              problem.strides.height * problem.strides.width;
  int64_t pixels = std::max(kSecondCacheBytes / pixel_bytes, 4 * kRowUnit);
  if (filter.matrix.bytes <= kSecondCacheBytes)
    pixels = std::clamp(kFirstCacheBytes / pixel_bytes, 2 * kRowUnit, 16 * kRowUnit);
  // The rows that a band shares with the next are staged twice, so it should have more than those.
  const int64_t rows =
      std::max(ceil_div(pixels, result.width), problem.rows_read(1) / problem.strides.height);
  const int64_t unit = result.width == 1 ? kRowUnit : 1;
  return {result.batch, Pieces::of_at_most(result.height, rows, unit), unit, filter.matrix, threads};
}

class GemmStep {
 public:
  GemmStep(const Planner& planner, const Convolution& problem, std::shared_ptr<const PackedFilter> filter)
      : kernels_(&planner.kernels()),
        filter_(std::move(filter)),
        source_(problem.source),
        sink_(planner.kernels(), problem, filter_->float_sums),
        tasks_(cut_into_bands(problem, *filter_, planner.options().threads)),
        stride_(problem.strides.height),
        rows_read_(problem.rows_read(1)),
        top_(problem.top),
        columns_{-problem.left, problem.columns_read(sink_.result().width)},
        pixel_pitch_(source_.pixel_pitch),
        group_pitch_(source_.channels / problem.groups * storage_bytes(filter_->staged)),
        sums_(workspace_.reserve(kSumsBytes)) {
    int64_t row_pitch = source_.row_pitch;
    if (!is_pointwise(problem) || source_.storage != filter_->staged) {
      stager_.emplace(planner.kernels(), problem.source, filter_->staged);
      pixel_pitch_ = group_pitch_ * problem.groups;
      row_pitch = columns_.count * pixel_pitch_;
      band_ = workspace_.reserve(problem.rows_read(tasks_.band_size()) * row_pitch);
    }
    if (!filter_->wide_bias.empty()) scratch_ = workspace_.reserve(2 * kSumsBytes);
    if (filter_->pairs) scratch_ = workspace_.reserve(filter_->pairs->staged_bytes);

    const auto grid = [&](Size2 count, Size2 step) {
      std::vector<int64_t> offsets;
      for (int64_t y = 0; y < count.height; ++y) {
        for (int64_t x = 0; x < count.width; ++x)
          offsets.push_back(y * step.height * row_pitch + x * step.width * pixel_pitch_);
      }
      return offsets;
    };
    row_offsets_ = grid({tasks_.band_size(), sink_.result().width}, problem.strides);
    segment_offsets_ =
        grid({problem.kernel.height, filter_->matrix.segments / problem.kernel.height}, problem.dilations);
    if (has_row_terms()) scratch_ = workspace_.reserve(std::ssize(row_offsets_) * kSumBytes);
  }

  int64_t tasks() const { return tasks_.count(); }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t image = tasks_.image(task);
    const Piece rows = tasks_.band(task);
    const std::byte* band = stager_ ? workspace + band_ : source_.pixel(image, rows.first, 0);
    if (stager_) {
      stager_->stage(image, {rows.first * stride_ - top_, (rows.count - 1) * stride_ + rows_read_}, columns_,
                     {0, source_.channels}, {workspace + band_, pixel_pitch_});
    }
    const Piece pixels = {rows.first * sink_.result().width, rows.count * sink_.result().width};
    if (has_row_terms()) filter_->gemm->find_row_terms(call_on_rows(band, {0, pixels.count}, workspace));
    const Piece panels = tasks_.panels(task);
    for (int64_t index = panels.first; index < panels.end(); ++index)
      run_panel(index, band, image, pixels, workspace);
  }

 private:
  bool has_row_terms() const { return filter_->gemm != nullptr && filter_->gemm->find_row_terms != nullptr; }

  // It has no panel yet.
  kernels::GemmCall call_on_rows(const std::byte* source, Piece rows, std::byte* workspace) const {
    return {.source = source,
            .row_offsets = &row_offsets_[rows.first],
            .rows = rows.count,
            .segment_offsets = segment_offsets_.data(),
            .segments = filter_->matrix.segments,
            .depth = filter_->matrix.depth,
            .row_terms =
                has_row_terms() ? reinterpret_cast<int32_t*>(workspace + scratch_) + rows.first : nullptr};
  }

  void run_panel(int64_t index, const std::byte* band, int64_t image, Piece pixels,
                 std::byte* workspace) const {
    const Panel& panel = filter_->matrix.panels[index];
    const int64_t block = kSumsBytes / (panel.columns * kSumBytes) / kRowUnit * kRowUnit;
    for (int64_t done = 0; done < pixels.count; done += block) {
      kernels::GemmCall call = call_on_rows(band + panel.group * group_pitch_,
                                            {done, std::min(block, pixels.count - done)}, workspace);
      call.panel = filter_->matrix.data.data() + panel.offset;
      call.columns = panel.columns;
      call.initial = filter_->bias.data() + panel.first_channel * kSumBytes;
      choose_prefetch(call, index, image, pixels.first + done, done == 0);
      if (sink_.plain_limits() && panel.channels == panel.columns) {
        const Image& result = sink_.result();
        call.limits = &*sink_.plain_limits();
        call.sums = {result.pixel(image, 0, pixels.first + done) + panel.first_channel * kSumBytes,
                     result.pixel_pitch};
        filter_->gemm->run(call);
        continue;
      }
      call.sums = {workspace + sums_, sink_.sums_pitch(panel)};
      if (filter_->pairs) {
        multiply_paired(*kernels_, *filter_->pairs, index, call, workspace + scratch_);
      } else if (filter_->wide_bias.empty()) {
        filter_->gemm->run(call);
      } else {
        multiply_wide(call, panel, reinterpret_cast<double*>(workspace + scratch_));
      }
      sink_.write(call.sums, image, {pixels.first + done, call.rows}, {panel.first_channel, panel.channels});
    }
  }

  // What the next cache misses would be for: the next panel when the filter is larger than the result,
  // and otherwise the result's own pixels.
  void choose_prefetch(kernels::GemmCall& call, int64_t index, int64_t image, int64_t pixel,
                       bool first_block) const {
    const PackedMatrix& matrix = filter_->matrix;
    const Image& result = sink_.result();
    if (matrix.bytes < result.image_pitch) {
      call.upcoming = result.pixel(image, 0, pixel);
      if (index == 0) call.upcoming_bytes = call.rows * result.pixel_pitch;
    } else if (first_block && index + 1 < std::ssize(matrix.panels)) {
      call.upcoming = matrix.data.data() + matrix.panels[index + 1].offset;
      call.upcoming_bytes = call.upcoming - call.panel;
    }
  }

  // Adds up 32-bit partial sums in doubles, which is exact, and leaves the totals rounded to floats.
  void multiply_wide(const kernels::GemmCall& whole, const Panel& panel, double* totals) const {
    const int64_t pitch = whole.sums.pitch / kSumBytes;
    const auto each_sum = [&](auto visit) {
      for (int64_t row = 0; row < whole.rows; ++row) {
#pragma omp simd
        for (int64_t column = 0; column < panel.channels; ++column) visit(row * pitch + column, column);
      }
    };
    each_sum(
        [&](int64_t i, int64_t column) { totals[i] = filter_->wide_bias[panel.first_channel + column]; });
    kernels::GemmCall part = whole;
    part.segments = 1;
    part.upcoming_bytes = 0;
    for (int64_t segment = 0; segment < whole.segments; ++segment, ++part.segment_offsets) {
      for (int64_t done = 0; done < whole.depth; done += kWideChunk) {
        part.source = whole.source + done * sizeof(int16_t);
        part.depth = std::min(kWideChunk, whole.depth - done);
        filter_->gemm->run(part);
        part.panel += part.depth * part.columns * sizeof(int16_t);
        each_sum(
            [&](int64_t i, int64_t) { totals[i] += reinterpret_cast<const int32_t*>(whole.sums.data)[i]; });
      }
    }
    each_sum([&](int64_t i, int64_t) {
      reinterpret_cast<float*>(whole.sums.data)[i] = static_cast<float>(totals[i]);
    });
  }

  const kernels::KernelSet* kernels_;
  std::shared_ptr<const PackedFilter> filter_;
  Image source_;
  std::optional<Stager> stager_;  // none when the source can be read where it is
  Sink sink_;
  BandTasks tasks_;
  int64_t stride_;
  int64_t rows_read_;
  int64_t top_;
  Piece columns_;
  int64_t pixel_pitch_;
  int64_t group_pitch_;
  std::vector<int64_t> row_offsets_;
  std::vector<int64_t> segment_offsets_;
  WorkspaceLayout workspace_;
  int64_t sums_;
  int64_t band_ = 0;
  int64_t scratch_ = 0;
};

}  // namespace

PackedFilter pack_for_gemm(const kernels::KernelSet& kernels, const Convolution& problem,
                           const Filter& filter, Algorithm algorithm) {
  const TensorType& source = problem.source.type;
  const int64_t segments = algorithm == Algorithm::Direct ? filter.size.height : filter.taps();
  const int64_t depth = filter.taps() / segments * filter.inputs;
  const bool folds = folding_pays(kernels.folded_gemm, problem, depth);
  if (!folds && filter.taps() == 1 && filter.groups == 1 &&
      can_multiply_bytes(kernels.pair_gemm, problem, filter)) {
    if (std::optional<PairedFilter> paired = pair_filter(kernels, filter, source)) {
      return {.staged = storage_of(source.dtype),
              .bias = pack_sums(paired->bias, false),
              .matrix = std::move(paired->matrix),
              .pairs = std::move(paired->pairs)};
    }
  }
  const kernels::GemmKernel* kernel = &kernels.float_gemm;
  if (source.quantized())
    kernel = can_multiply_bytes(kernels.byte_gemm, problem, filter) ? &kernels.byte_gemm : &kernels.word_gemm;
  if (folds) kernel = &kernels.folded_gemm;
  PackedFilter packed = {
      .algorithm = algorithm,
      .staged = kernel->source,
      .float_sums = !source.quantized(),
      .gemm = kernel,
      .matrix = pack_matrix(*kernel, kernels.lanes, filter, segments, depth,
                            [&](int64_t output) { return filter.channel(output); }),
  };
  std::vector<double> bias = folded_bias(filter, source, packed.staged);
  if (folds) fold_into_bias(packed.matrix, bias);
  if (!fits_32_bits(filter, source)) {
    packed.wide_bias = std::exchange(bias, std::vector<double>(bias.size()));
    packed.float_sums = true;
  }
  packed.bias = pack_sums(bias, !source.quantized());
  return packed;
}

bool can_multiply_bytes(const kernels::GemmKernel& kernel, const Convolution& problem, const Filter& filter) {
  using Limits = std::numeric_limits<int8_t>;
  return kernel.run != nullptr && problem.source.element_bytes() == 1 && filter.lowest >= Limits::min() &&
         filter.highest <= Limits::max();
}

Step gemm_step(const Planner& planner, Convolution problem, std::shared_ptr<const PackedFilter> filter) {
  if (is_pointwise(problem)) simplify_pointwise(problem);
  std::string name =
      text("{}:{}", filter->algorithm == Algorithm::Direct ? "DIRECT" : "GEMM", planner.kernels().name);
  if (filter->pairs) name += ":paired";
  if (filter->gemm == &planner.kernels().folded_gemm) name += ":folded";
  return make_step(std::move(name), GemmStep(planner, problem, std::move(filter)));
}

}  // namespace qport::runtime
