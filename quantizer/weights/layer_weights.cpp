#include "quantizer/weights/layer_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/accumulator.h"

namespace qport::quantizer {
namespace {

// The accumulator's 31 bits are shared out: half for the products, a quarter for the float bias, and the
// rest for what bias correction adds.
constexpr double kProductRoom = 1 << 30;
constexpr double kBiasRoom = 1 << 29;
constexpr double kCorrectedBiasRoom = (1 << 30) - (1 << 23);  // less a little, for rounding
static_assert(kProductRoom + kCorrectedBiasRoom < kAccumulatorLimit);
constexpr double kEightBitReach = 255;
constexpr float kFinestRowStep = 1e-24F;  // keeps every scale a normal float

float largest_magnitude(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace

Matrix RoundedRows::values() const {
  Matrix scaled = codes;
  for (int64_t row = 0; row < scaled.rows; ++row) {
    for (float& value : scaled.row(row)) value *= steps[row];
  }
  return scaled;
}

LayerWeights::LayerWeights(const Graph& graph, const Node& layer, const Quantization& source,
                           DataType filter_type, bool per_channel, bool paired_products)
    : shape_(graph, layer),
      filter_shape_(graph.shape(layer.inputs[kFilter])),
      bias_(dequantize(*graph.constant(layer.inputs[kBias]))),
      bias_axis_(bias_.type().rank() == 1 ? 0 : layer_channel_axis(layer.op, bias_.type().rank())),
      source_scale_(source.scale),
      filter_type_(filter_type),
      // Targets with symmetric 8-bit filters do not take -128.
      lowest_code_(static_cast<float>(std::max(info(filter_type).lowest_code, -127))),
      highest_code_(static_cast<float>(info(filter_type).highest_code)),
      pairs_(paired_products ? product_pairs(graph, layer) : std::vector<ProductPair>{}),
      rows_(shape_.outputs, shape_.fan_in()),
      mean_biases_(shape_.outputs),
      largest_biases_(shape_.outputs) {
  std::ranges::copy(graph.constant(layer.inputs[kFilter])->values<float>(), rows_.values.begin());
  shape_.for_each_kernel(std::span(rows_.values), [&](int64_t, int64_t channel, std::span<float> taps) {
    for (float& weight : taps) weight *= source.step(channel);
  });
  const AxisSplit split = split_at(bias_.shape(), bias_axis_);
  for (int64_t i = 0; i < bias_.elements(); ++i) {
    const int64_t output = i / split.inner % split.size;
    const float value = bias_.values<float>()[i];
    mean_biases_[output] += value / static_cast<float>(split.outer * split.inner);
    largest_biases_[output] = std::max(largest_biases_[output], std::abs(value));
  }
  if (per_channel) return;
  float step = best_step(rows_.values, {});
  for (int64_t output = 0; output < shape_.outputs; ++output)
    step = std::max(step, finest_safe_step(rows_.row(output), output));
  shared_step_ = step;
}

// Tiny weights under a large bias would otherwise give a bias that does not fit 32 bits.
float LayerWeights::finest_safe_step(std::span<const float> row, int64_t output) const {
  double total = 0;
  for (const float weight : row) total += std::abs(weight);
  // Rounding at most doubles a weight.
  const double for_products = accumulator_bound(kEightBitReach, 2 * total, 0) / kProductRoom;
  float step = static_cast<float>(std::max(for_products, largest_biases_[output] / kBiasRoom));
  // Rounding adds at most one to a pair.
  for (const auto [first, second] : pairs_)
    step = std::max(step, std::abs(row[first] + row[second]) / (kLargestPairSum - 1));
  return std::max(step, kFinestRowStep);
}

void LayerWeights::limit_pairs(Matrix& codes) const {
  for (int64_t row = 0; row < codes.rows; ++row) {
    for (const auto [first, second] : pairs_) {
      const float sum = codes(row, first) + codes(row, second);
      const float excess = std::copysign(std::max(std::abs(sum) - kLargestPairSum, 0.0F), sum);
      const float half = std::trunc(excess / 2);
      codes(row, first) -= half;
      codes(row, second) -= excess - half;
    }
  }
}

// With 8 bits, clipping a weight never pays. With 4 it does, so steps from 1.1 down to 0.4 of the
// covering one are tried.
float LayerWeights::best_step(std::span<const float> row, std::span<const float> energy) const {
  const float covering = largest_magnitude(row) / highest_code_;
  if (info(filter_type_).bits >= 8 || covering < kFinestRowStep) return covering;
  constexpr int kTrials = 15;
  float best = covering;
  float least = std::numeric_limits<float>::infinity();
  for (int trial = 0; trial < kTrials; ++trial) {
    const float step = covering * (1.1F - 0.05F * static_cast<float>(trial));
    float error = 0;
    for (size_t k = 0; k < row.size(); ++k) {
      const float miss = (row[k] - nearest_code(row[k] / step) * step) / covering;
      error += miss * miss * (energy.empty() ? 1 : energy[k]);
    }
    if (error >= least) continue;
    least = error;
    best = step;
  }
  return best;
}

std::vector<float> LayerWeights::choose_steps(const Matrix& rows, int64_t first_output,
                                              std::span<const float> energy) const {
  std::vector<float> steps(rows.rows);
  for (int64_t row = 0; row < rows.rows; ++row) {
    steps[row] = shared_step_ ? *shared_step_
                              : std::max(best_step(rows.row(row), energy),
                                         finest_safe_step(rows.row(row), first_output + row));
  }
  return steps;
}

float LayerWeights::nearest_code(float steps) const {
  return static_cast<float>(
      round_to_code(steps, 0, static_cast<int32_t>(lowest_code_), static_cast<int32_t>(highest_code_)));
}

RoundedRows LayerWeights::round_to_nearest(const Matrix& rows, int64_t first_output,
                                           std::span<const float> energy) const {
  RoundedRows rounded = {rows, choose_steps(rows, first_output, energy), std::vector<float>(rows.rows)};
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (float& value : rounded.codes.row(row)) value = nearest_code(value / rounded.steps[row]);
  }
  return rounded;
}

IntegerWeights LayerWeights::pack(const RoundedRows& rounded) const {
  Quantization filter_quant;
  if (shared_step_) {
    filter_quant.scale = *shared_step_ / source_scale_;
  } else {
    for (const float step : rounded.steps) filter_quant.factors.push_back(step / source_scale_);
  }
  Array filter({filter_type_, filter_shape_, filter_quant});
  std::ranges::transform(rounded.codes.values, filter.mutable_values<int8_t>().begin(),
                         [](float code) { return static_cast<int8_t>(code); });

  Quantization bias_quant = bias_quantization({source_scale_}, filter_quant);
  if (bias_quant.per_channel()) bias_quant.axis = bias_axis_;
  Array bias({DataType::QS32, bias_.shape(), bias_quant});
  const std::span<int32_t> codes = bias.mutable_values<int32_t>();
  const AxisSplit split = split_at(bias_.shape(), bias_axis_);
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    const int64_t output = i / split.inner % split.size;
    const double steps =
        (double{bias_.values<float>()[i]} + rounded.bias_shifts[output]) / bias_quant.step(output);
    codes[i] = static_cast<int32_t>(
        truncate_to_integer(std::clamp(std::nearbyint(steps), -kCorrectedBiasRoom, kCorrectedBiasRoom)));
  }
  return {filter, bias};
}

}  // namespace qport::quantizer
