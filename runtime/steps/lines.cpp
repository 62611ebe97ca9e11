// Softmax and normalization, in blocks of rows that fit the first-level cache: decode, compute, encode.
#include <algorithm>

#include "runtime/steps/coding.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

using LinesKernel = void (*)(const kernels::LinesCall&);

constexpr int64_t kLineBlockValues = 4096;
constexpr int64_t kFewestLines = 4;  // the writer takes so many at a time

// The lines are the last axis of both views, and are contiguous.
class LinesStep {
 public:
  LinesStep(const Planner& planner, LinesKernel kernel, float epsilon, const View& source, const View& result)
      : kernel_(kernel),
        epsilon_(epsilon),
        source_(source.address),
        result_(result.address),
        length_(source.shape().back()),
        outer_(source.shape(), without_last_axis(result), std::array{source.pitches, result.pitches}),
        rows_(outer_.take_innermost()),
        block_rows_(std::min(round_up(ceil_div(kLineBlockValues, length_), kFewestLines), rows_.count)) {
    if (source.type.quantized()) reader_.emplace(planner.kernels(), source.type, length_);
    if (result.type.quantized())
      writer_ = Writer::for_reals(planner.kernels(), {}, result.type, length_, planner.graph().rounding);
    if (reader_ || writer_) workspace_.reserve(block_rows_ * length_ * kernels::kSumBytes);
  }

  int64_t tasks() const { return outer_.iterations() * blocks(); }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t first = task % blocks() * block_rows_;
    const int64_t count = std::min(block_rows_, rows_.count - first);
    const auto offset = [&](size_t view) {
      return outer_.offset(view, task / blocks()) + first * rows_.pitches[view];
    };
    const kernels::Input source = {source_.get() + offset(0), rows_.pitches[0]};
    const kernels::Output result = {result_.get() + offset(1), rows_.pitches[1]};
    const int64_t dense_pitch = length_ * kernels::kSumBytes;
    auto* reals = reinterpret_cast<float*>(workspace);

    if (reader_) reader_->read(source, count, reals);
    kernel_({.source = reader_ ? kernels::Input{workspace, dense_pitch} : source,
             .result = writer_ ? kernels::Output{workspace, dense_pitch} : result,
             .rows = count,
             .length = length_,
             .epsilon = epsilon_});
    if (writer_) writer_->write(reals, count, result);
  }

 private:
  static AxisOrder without_last_axis(const View& view) {
    AxisOrder order = view.order();
    std::erase(order, std::ssize(order) - 1);
    return order;
  }

  int64_t blocks() const { return ceil_div(rows_.count, block_rows_); }

  LinesKernel kernel_;
  float epsilon_;
  Address source_;
  Address result_;
  int64_t length_;
  LoopNest outer_;
  LoopNest::Loop rows_;
  int64_t block_rows_;
  std::optional<Reader> reader_;
  std::optional<Writer> writer_;
  WorkspaceLayout workspace_;
};

void add_lines_step(Planner& planner, LinesKernel kernel, float epsilon, const View& source,
                    const View& result) {
  planner.add(make_step(text("LINES:{}", planner.kernels().name),
                        LinesStep(planner, kernel, epsilon, source, result)),
              {source, result});
}

// Readers and writers have constants for each column, and for nothing else.
bool has_scales_across(const TensorType& type, int64_t axis) {
  return type.quant.per_channel() && type.quant.axis != axis;
}

View along_one_axis(Planner& planner, const Node& node, int64_t axis, LinesKernel kernel, float epsilon) {
  View source = planner.view(node.inputs[0]);
  if (has_scales_across(source.type, axis)) source = as_floats(planner, source);
  const AxisOrder order = with_innermost(source.order(), axis);
  if (!source.is_contiguous_along(axis)) source = dense(planner, source, order);

  const TensorType& type = planner.graph().type(node.output);
  const View result =
      planner.allocate(has_scales_across(type, axis) ? TensorType{.shape = type.shape} : type, order);
  const AxisOrder lines_last = with_innermost(plain_order(type.rank()), axis);
  add_lines_step(planner, kernel, epsilon, source.transposed(lines_last), result.transposed(lines_last));
  return deliver(planner, result, node.output);
}

}  // namespace

std::optional<View> plan_operator(Planner& planner, const Node& node, const Softmax& op) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  const kernels::KernelSet& kernels = planner.kernels();
  return along_one_axis(planner, node, op.axis, op.logarithm ? kernels.log_softmax : kernels.softmax, 0);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Normalize& op) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  const Shape& shape = planner.graph().shape(node.output);
  const LinesKernel kernel = planner.kernels().normalize;
  const AxisSplit split = split_at(shape, op.first_axis);
  if (split.inner == 1) return along_one_axis(planner, node, op.first_axis, kernel, op.epsilon);

  const AxisOrder plain = plain_order(shape.size());
  const Shape joined = {split.outer, split.size * split.inner};
  const View source = dense(planner, as_floats(planner, planner.view(node.inputs[0])), plain);
  const View result = planner.allocate(source.type, plain);
  add_lines_step(planner, kernel, op.epsilon, source.reshaped(joined).value(),
                 result.reshaped(joined).value());
  return deliver(planner, result, node.output);
}

}  // namespace qport::runtime
