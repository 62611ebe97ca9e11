// Nearest and linear resizing of channels-last maps.
#include <algorithm>
#include <cstring>

#include "runtime/steps/coding.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

// Whether the taps repeat each cell a whole number of times.
bool only_repeats(const std::vector<ResizeTap>& taps, int64_t input) {
  const int64_t factor = std::ssize(taps) / input;
  if (factor * input != std::ssize(taps)) return false;
  for (int64_t i = 0; i < std::ssize(taps); ++i) {
    if (taps[i].low != i / factor) return false;
  }
  return true;
}

void copy_nearest(Planner& planner, const ResizeTaps& taps, const View& source, const View& target) {
  const Image from(source);
  const Image to(target);
  if (only_repeats(taps.rows, from.height) && only_repeats(taps.columns, from.width)) {
    const Shape cells = {from.batch, from.channels,        from.height, to.height / from.height,
                         from.width, to.width / from.width};
    const View once =
        source.codes().reshaped({from.batch, from.channels, from.height, 1, from.width, 1}).value();
    return copy(planner, once.broadcast(cells), target.codes().reshaped(cells).value());
  }
  const auto run = [=](int64_t task, std::byte*) {
    const int64_t image = task / to.height;
    const int64_t y = task % to.height;
    for (int64_t x = 0; x < to.width; ++x) {
      std::memcpy(to.pixel(image, y, x), from.pixel(image, taps.rows[y].low, taps.columns[x].low),
                  to.channels * to.element_bytes);
    }
  };
  planner.add({.algorithm = "COPY", .tasks = to.batch * to.height, .run = run}, {source, target});
}

// Widens source rows, and blends two of them into each output row. The output rows of a task share them.
class LinearStep {
 public:
  LinearStep(const Planner& planner, ResizeTaps taps, const View& source, const View& result)
      : kernels_(&planner.kernels()),
        taps_(std::move(taps)),
        source_(source),
        result_(result),
        reader_(*kernels_, source.type, source_.channels),
        writer_(Writer::for_reals(*kernels_, {}, result.type, source_.channels, planner.graph().rounding)),
        bands_(ceil_div(result_.height, kBandRows)),
        decoded_(workspace_.reserve(source_.width * source_.channels * kernels::kSumBytes)) {
    for (int64_t& row : rows_)
      row = workspace_.reserve(result_.width * result_.channels * kernels::kSumBytes);
  }

  int64_t tasks() const { return result_.batch * bands_; }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t image = task / bands_;
    const int64_t first = task % bands_ * kBandRows;
    // A tap's two rows are neighbours, so each parity has a place of its own.
    std::array<std::optional<int64_t>, 2> held;
    const auto widened = [&](int64_t y) {
      float* row = floats(workspace, rows_[y % 2]);
      if (held[y % 2] != y) widen(source_.pixel(image, y, 0), floats(workspace, decoded_), row);
      held[y % 2] = y;
      return row;
    };
    float* blended = floats(workspace, rows_.back());
    for (int64_t y = first; y < std::min(first + kBandRows, result_.height); ++y) {
      const ResizeTap& tap = taps_.rows[y];
      blend(widened(tap.low), widened(tap.high), tap.weight, blended, result_.width * result_.channels);
      writer_.write(blended, result_.width, {result_.pixel(image, y, 0), result_.pixel_pitch});
    }
  }

 private:
  static constexpr int64_t kBandRows = 32;

  static float* floats(std::byte* workspace, int64_t offset) {
    return reinterpret_cast<float*>(workspace + offset);
  }

  void blend(const float* low, const float* high, float weight, float* result, int64_t count) const {
    if (weight == 0) {
      std::copy_n(low, count, result);
    } else {
      kernels_->combine({kernels::Combination::Interpolate, low, high, weight, result, count});
    }
  }

  void widen(const std::byte* source, float* decoded, float* row) const {
    const int64_t channels = source_.channels;
    reader_.read({source, source_.pixel_pitch}, source_.width, decoded);
    for (const ResizeTap& tap : taps_.columns) {
      blend(decoded + tap.low * channels, decoded + tap.high * channels, tap.weight, row, channels);
      row += channels;
    }
  }

  const kernels::KernelSet* kernels_;
  ResizeTaps taps_;
  Image source_;
  Image result_;
  Reader reader_;
  Writer writer_;
  int64_t bands_;
  WorkspaceLayout workspace_;
  int64_t decoded_;
  std::array<int64_t, 3> rows_ = {};
};

}  // namespace

std::optional<View> plan_operator(Planner& planner, const Node& node, const Resize& op) {
  const Graph& graph = planner.graph();
  const TensorType& result = graph.type(node.output);
  TensorType resized = without_layout(graph.type(node.inputs[0]));
  const auto scaled_in_space = [](const TensorType& type) {
    return type.quant.per_channel() && type.quant.axis != 1;
  };
  if (!on_real_values(graph, node) || scaled_in_space(resized) || scaled_in_space(result))
    return std::nullopt;

  const ResizeTaps taps = resize_taps(op, spatial_size(resized.shape));
  resized.shape = result.shape;
  const bool linear = op.mode == ResizeMode::Linear;
  View source = as_rows(planner, node.inputs[0], 1);
  const View target = planner.result(node.output, channels_last());
  if (linear) {
    planner.add(
        make_step(text("RESIZE:{}", planner.kernels().name), LinearStep(planner, taps, source, target)),
        {source, target});
    return target;
  }
  if (!same_meaning(resized, result)) {
    // Converting first gives the same codes, and usually fewer to convert.
    const View converted = planner.allocate({result.dtype, source.shape(), result.quant}, channels_last());
    assign(planner, source, converted);
    source = converted;
  }
  copy_nearest(planner, taps, source, target);
  return target;
}

}  // namespace qport::runtime
