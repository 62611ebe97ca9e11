// The product of two computed matrices, as in attention. One with a constant factor is a Dense layer.
// One step packs the right matrices into panels, and the next multiplies bands of the left ones by them.
#include <algorithm>
#include <map>

#include "ir/integer_product.h"
#include "runtime/layers/filter.h"
#include "runtime/reference/product.h"
#include "runtime/steps/coding.h"
#include "runtime/steps/panels.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

constexpr int64_t kProductBandRows = 48;  // a multiple of every kernel's tile height

// Bytes are multiplied where the CPU can, and the right codes less their zero points are still bytes.
const kernels::GemmKernel& product_kernel(const kernels::KernelSet& kernels, const TensorType& right) {
  if (!right.quantized()) return kernels.float_gemm;
  bool fits = kernels.byte_gemm.run != nullptr;
  for (int64_t c = 0; c < quantization_channels(right).size; ++c) {
    fits = fits && info(right.dtype).lowest_code - right.quant.zero_point(c) >= INT8_MIN &&
           info(right.dtype).highest_code - right.quant.zero_point(c) <= INT8_MAX;
  }
  if (fits) return kernels.byte_gemm;
  return kernels.folded_gemm.run != nullptr ? kernels.folded_gemm : kernels.word_gemm;
}

// The operands have the result's leading axes. They are both F32, or both codes.
class Product {
 public:
  Product(Planner& planner, const View& left, const View& right, const View& result)
      : kernels_(&planner.kernels()),
        gemm_(&product_kernel(*kernels_, right.type)),
        left_(left),
        right_(right),
        result_(result),
        row_axis_(result.type.rank() - 2),
        matrices_(result.shape(), plain_order(row_axis_),
                  std::array{left.pitches, right.pitches, result.pitches}),
        depth_(round_up(left.shape().back(), gemm_->depth_unit)),
        panels_(cut_into_panels({.outputs = result.shape().back()}, kernels_->lanes, gemm_->max_columns)),
        zeros_(gemm_->max_columns * kernels::kSumBytes) {
    for (Panel& panel : panels_) {
      panel.offset = matrix_bytes_;
      matrix_bytes_ += round_up(panel.columns * (kernels::kSumBytes + row_bytes()), kCacheLine);
    }
    packed_ = planner.allocate({DataType::QU8, {matrices_.iterations(), matrix_bytes_}}, plain_order(2));
    const int64_t pitch = stages_left() ? row_bytes() : left.pitches[row_axis_];
    for (int64_t row = 0; row < kProductBandRows; ++row) row_offsets_.push_back(row * pitch);
    sums_ = workspace_.reserve(kProductBandRows * gemm_->max_columns * kernels::kSumBytes);
    if (left.type.quantized()) {
      band_ = workspace_.reserve(kProductBandRows * row_bytes());
      zero_points_ = workspace_.reserve(depth_);
      row_terms_ = workspace_.reserve(kProductBandRows * kernels::kSumBytes);
    }
    make_writers(planner.graph().rounding);
  }

  const View& packed() const { return packed_; }
  int64_t workspace_bytes() const { return workspace_.bytes(); }
  int64_t packing_tasks() const { return matrices_.iterations() * std::ssize(panels_); }
  int64_t multiplying_tasks() const { return matrices_.iterations() * bands(); }

  void pack(int64_t task, std::byte* workspace) const {
    const int64_t matrix = task / std::ssize(panels_);
    const Panel& panel = panels_[task % std::ssize(panels_)];
    const int64_t column_pitch = right_.pitches.back();
    pack_panel(
        *gemm_,
        {.data = right_.address.get() + matrices_.offset(1, matrix) + panel.first_channel * column_pitch,
         .storage = storage_of(right_.type.dtype),
         .zero_point = zero_point(right_, matrix),
         .depth = left_.shape().back(),
         .depth_pitch = right_.pitches[row_axis_],
         .columns = panel.channels,
         .column_pitch = column_pitch},
        panel.columns, weights(matrix, panel));
    if (left_.type.quantized()) cancel_left_zero_point(matrix, panel, workspace);
  }

  void multiply(int64_t task, std::byte* workspace) const {
    const int64_t matrix = task / bands();
    const int64_t first = task % bands() * kProductBandRows;
    const int64_t rows = std::min(kProductBandRows, result_.shape()[row_axis_] - first);
    const std::byte* band =
        left_.address.get() + matrices_.offset(0, matrix) + first * left_.pitches[row_axis_];
    if (stages_left()) {
      stage({band, left_.pitches[row_axis_]}, rows, workspace);
      band = workspace + band_;
    }
    const int64_t pitch = result_.pitches[row_axis_];
    std::byte* result = result_.address.get() + matrices_.offset(2, matrix) + first * pitch;
    const bool integer = left_.type.quantized();
    kernels::GemmCall call = call_on_rows(band, rows, workspace);
    for (const Panel& panel : panels_) {
      const kernels::Output to = {result + panel.first_channel * result_.element_bytes(), pitch};
      const bool sums_are_final = !integer && panel.channels == panel.columns;
      call.panel = weights(matrix, panel);
      call.columns = panel.columns;
      if (integer) call.initial = initial(matrix, panel);
      call.sums =
          sums_are_final ? to : kernels::Output{workspace + sums_, panel.columns * kernels::kSumBytes};
      gemm_->run(call);
      if (sums_are_final) continue;
      writer_of_[matrix]->write(
          {.sums = {call.sums.data, call.sums.pitch}, .result = to, .rows = rows, .columns = panel.channels});
    }
  }

 private:
  int64_t bands() const { return ceil_div(result_.shape()[row_axis_], kProductBandRows); }
  int64_t row_bytes() const { return depth_ * storage_bytes(gemm_->source); }
  bool stages_left() const { return storage_of(left_.type.dtype) != gemm_->source; }

  // Each panel is followed by the values that its sums start from.
  std::byte* weights(int64_t matrix, const Panel& panel) const {
    return packed_.address.get() + matrix * matrix_bytes_ + panel.offset;
  }
  std::byte* initial(int64_t matrix, const Panel& panel) const {
    return weights(matrix, panel) + panel.columns * row_bytes();
  }

  int64_t channel(const View& view, int64_t matrix) const {
    return channel_of_matrix(view.type, result_.shape(), matrix);
  }
  int32_t zero_point(const View& view, int64_t matrix) const {
    return view.type.quant.zero_point(channel(view, matrix));
  }

  // Matrices with the same scales share a writer.
  void make_writers(Rounding rounding) {
    for (int64_t matrix = 0; matrix < matrices_.iterations(); ++matrix) {
      const std::array channels = {channel(left_, matrix), channel(right_, matrix), channel(result_, matrix)};
      if (!writers_.contains(channels)) {
        const bool integer = left_.type.quantized();
        const reference::Requantization epilogue =
            integer
                ? reference::product_requantization(left_.type, right_.type, result_.type, matrix, rounding)
                : reference::Requantization{.channels = {{}}};
        writers_.try_emplace(channels, *kernels_, epilogue, !integer, result_.type, nullptr,
                             gemm_->max_columns);
      }
      writer_of_.push_back(&writers_.at(channels));
    }
  }

  // It has no panel yet.
  kernels::GemmCall call_on_rows(const std::byte* band, int64_t rows, std::byte* workspace) const {
    const kernels::GemmCall call = {.source = band,
                                    .row_offsets = row_offsets_.data(),
                                    .rows = rows,
                                    .segment_offsets = row_offsets_.data(),  // the first is zero
                                    .segments = 1,
                                    .depth = depth_,
                                    .initial = zeros_.data(),
                                    .row_terms = reinterpret_cast<int32_t*>(workspace + row_terms_)};
    if (gemm_->find_row_terms != nullptr) gemm_->find_row_terms(call);
    return call;
  }

  void stage(kernels::Input codes, int64_t rows, std::byte* workspace) const {
    kernels_->stage(
        {storage_of(left_.type.dtype), gemm_->source, codes, {workspace + band_, row_bytes()}, rows, depth_});
  }

  // The left codes are multiplied as they are, so the sums start from minus what a row of zero points gives.
  // That also takes off the weights' terms of a folded product.
  void cancel_left_zero_point(int64_t matrix, const Panel& panel, std::byte* workspace) const {
    std::byte* codes = workspace + zero_points_;
    std::fill_n(codes, depth_, static_cast<std::byte>(zero_point(left_, matrix)));
    stage({codes, 0}, 1, workspace);
    kernels::GemmCall call = call_on_rows(workspace + band_, 1, workspace);
    call.panel = weights(matrix, panel);
    call.columns = panel.columns;
    call.sums = {initial(matrix, panel), 0};
    gemm_->run(call);
    for (uint32_t& sum :
         std::span(reinterpret_cast<uint32_t*>(call.sums.data), static_cast<size_t>(panel.columns)))
      sum = -sum;
  }

  const kernels::KernelSet* kernels_;
  const kernels::GemmKernel* gemm_;
  View left_;
  View right_;
  View result_;
  size_t row_axis_;
  LoopNest matrices_;
  int64_t depth_;  // rounded up to the kernel's unit
  std::vector<Panel> panels_;
  Bytes zeros_;
  int64_t matrix_bytes_ = 0;
  View packed_;
  std::vector<int64_t> row_offsets_;
  std::map<std::array<int64_t, 3>, Writer> writers_;  // by the channels of both operands and the result
  std::vector<const Writer*> writer_of_;              // by matrix
  WorkspaceLayout workspace_;
  int64_t sums_ = 0;
  int64_t band_ = 0;
  int64_t zero_points_ = 0;
  int64_t row_terms_ = 0;
};

View over_leading_axes(const View& view, Shape product) {
  std::copy(view.shape().end() - 2, view.shape().end(), product.end() - 2);
  return view.broadcast(product);
}

}  // namespace

std::optional<View> plan_operator(Planner& planner, const Node& node, const MatMul& /*op*/) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  View left = planner.view(node.inputs[0]);
  View right = planner.view(node.inputs[1]);
  TensorType type = reference::product_sums_type(planner.graph().type(node.output));
  if (!is_integer_product(left.type, right.type)) {
    left = as_floats(planner, left);
    right = as_floats(planner, right);
    type = {.shape = type.shape};
  }
  if (!left.is_contiguous_along(std::ssize(left.shape()) - 1))
    left = dense(planner, left, plain_order(left.type.rank()));
  const View result = planner.allocate(type, plain_order(type.rank()));

  const auto product = std::make_shared<const Product>(planner, over_leading_axes(left, type.shape),
                                                       over_leading_axes(right, type.shape), result);
  const std::string name = text("MATMUL:{}", planner.kernels().name);
  planner.add({name, product->packing_tasks(), product->workspace_bytes(),
               [product](int64_t task, std::byte* workspace) { product->pack(task, workspace); }},
              {right, product->packed()});
  planner.add({name, product->multiplying_tasks(), product->workspace_bytes(),
               [product](int64_t task, std::byte* workspace) { product->multiply(task, workspace); }},
              {left, product->packed(), result});
  return deliver(planner, result, node.output);
}

}  // namespace qport::runtime
