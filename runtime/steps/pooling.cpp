// Max and average pooling, one output row to a task.
#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/steps/coding.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

// Neighbouring windows of one size, an even distance apart, which a kernel does in one call.
struct WindowRun {
  PoolSpan span;
  int64_t first_output;
  int64_t repeats;
  int64_t advance;
};

std::vector<WindowRun> runs_of(const std::vector<PoolSpan>& spans) {
  std::vector<WindowRun> runs;
  for (int64_t x = 0; x < std::ssize(spans); ++x) {
    const PoolSpan& span = spans[x];
    if (!runs.empty()) {
      WindowRun& run = runs.back();
      const int64_t advance = span.first - spans[x - 1].first;
      if (span.count == run.span.count && span.divisor == run.span.divisor &&
          (run.repeats == 1 || advance == run.advance)) {
        run.advance = advance;
        ++run.repeats;
        continue;
      }
    }
    runs.push_back({span, x, 1, 0});
  }
  return runs;
}

class PoolStep {
 public:
  PoolStep(const Planner& planner, PoolKind kind, bool android, const PoolSpans& spans, const View& source,
           const View& result)
      : kernels_(&planner.kernels()),
        averages_(kind == PoolKind::Average),
        rows_(spans.rows),
        runs_(runs_of(spans.columns)),
        source_(source),
        result_(result),
        android_(android),
        reader_(*kernels_, android ? source.codes().type : source.type, source_.channels),
        writer_(Writer::for_reals(*kernels_, {}, android ? result.codes().type : result.type,
                                  source_.channels, planner.graph().rounding)),
        zero_point_(source.type.quant.zero_point(0)) {
    if (averages_) workspace_.reserve(result_.width * result_.channels * kernels::kSumBytes);
  }

  int64_t tasks() const { return result_.batch * result_.height; }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t image = task / result_.height;
    const PoolSpan& rows = rows_[task % result_.height];
    const kernels::Output result = {result_.pixel(image, task % result_.height, 0), result_.pixel_pitch};
    const kernels::Output to =
        averages_ ? kernels::Output{workspace, result_.channels * kernels::kSumBytes} : result;
    for (const WindowRun& run : runs_) {
      const int64_t divisor = rows.divisor * run.span.divisor;
      (averages_ ? kernels_->window_average : kernels_->window_maximum)({
          .storage = source_.storage,
          .decoding = reader_.decoding(),
          .divisor = android_ ? 1 : static_cast<float>(divisor),
          .source = source_.pixel(image, rows.first, run.span.first),
          .rows = rows.count,
          .row_pitch = rows.step * source_.row_pitch,
          .columns = run.span.count,
          .column_pitch = run.span.step * source_.pixel_pitch,
          .channels = source_.channels,
          .result = to.data + run.first_output * to.pitch,
          .repeats = run.repeats,
          .source_advance = run.advance * source_.pixel_pitch,
          .result_advance = to.pitch,
      });
      if (android_) {
        auto* sums = reinterpret_cast<float*>(to.data + run.first_output * to.pitch);
        average_codes({sums, sums + run.repeats * source_.channels}, rows.count * run.span.count, divisor);
      }
    }
    if (averages_) writer_.write(reinterpret_cast<float*>(workspace), result_.width, result);
  }

 private:
  // Turns sums of raw codes into Android's averages, whose ties round away from code 0.
  void average_codes(std::span<float> sums, int64_t cells, int64_t divisor) const {
    for (float& sum : sums) {
      const double centred = sum - static_cast<double>(cells) * zero_point_;
      sum = static_cast<float>(std::round(centred / static_cast<double>(divisor) + zero_point_));
    }
  }

  const kernels::KernelSet* kernels_;
  bool averages_;
  std::vector<PoolSpan> rows_;
  std::vector<WindowRun> runs_;
  Image source_;
  Image result_;
  bool android_;
  Reader reader_;
  Writer writer_;
  int32_t zero_point_;
  WorkspaceLayout workspace_;
};

// Whether a kernel's sum of codes is exact: an int32, which for Android's average a float must also hold.
bool sums_exactly(const TensorType& source, bool android) {
  const int sum_bits = android ? std::numeric_limits<float>::digits : std::numeric_limits<int32_t>::digits;
  return !source.quantized() ||
         source.shape[2] * source.shape[3] < int64_t{1} << (sum_bits - info(source.dtype).bits);
}

template <class AnyPool>
std::optional<View> plan_pool(Planner& planner, const Node& node, const AnyPool& op) {
  const Graph& graph = planner.graph();
  const TensorType& result = graph.type(node.output);
  TensorType pooled = without_layout(graph.type(node.inputs[0]));
  const PoolSpans spans = pool_spans(op, spatial_size(pooled.shape));
  const bool android = op.kind == PoolKind::Average && averages_codes(graph, node);
  const auto is_empty = [](const PoolSpan& span) { return span.count <= 0; };
  if (!on_real_values(graph, node) || std::ranges::any_of(spans.rows, is_empty) ||
      std::ranges::any_of(spans.columns, is_empty) ||
      (result.quant.per_channel() && result.quant.axis != 1) ||
      (op.kind == PoolKind::Average && !sums_exactly(pooled, android))) {
    return std::nullopt;
  }
  // The largest code is the largest value, so a maximum is found before any conversion.
  pooled.shape = result.shape;
  const View source = as_rows(planner, node.inputs[0], 1);
  const View target = op.kind == PoolKind::Average || same_meaning(pooled, result)
                          ? planner.result(node.output, channels_last())
                          : planner.allocate(pooled, channels_last());
  planner.add(make_step(text("POOL:{}", planner.kernels().name),
                        PoolStep(planner, op.kind, android, spans, source, target)),
              {source, target});
  return deliver(planner, target, node.output);
}

}  // namespace

bool averages_codes(const Graph& graph, const Node& node) {
  const TensorType& result = graph.type(node.output);
  return graph.rounding == Rounding::FixedPoint && result.quantized() && !result.quant.per_channel() &&
         same_encoding(graph.type(node.inputs[0]), result);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Pool& op) {
  return plan_pool(planner, node, op);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const AdaptivePool& op) {
  return plan_pool(planner, node, op);
}

}  // namespace qport::runtime
