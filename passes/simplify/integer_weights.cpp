#include "passes/simplify/integer_weights.h"

#include <algorithm>
#include <cmath>

#include "ir/accumulator.h"
#include "support/messages.h"

namespace qport::passes {
namespace {

constexpr double kSmallestBiasStep = 1e-30;  // well inside float32's normal numbers

// A filter as distances from its zero points, in which a channel is easy to change.
class EditableFilter {
 public:
  explicit EditableFilter(const Array& filter) : type_(filter.type()), distances_(filter.elements()) {
    with_storage_type(filter.dtype(), [&]<class T>(T) {
      std::ranges::transform(filter.values<T>(), distances_.begin(),
                             [](T code) { return static_cast<int16_t>(code); });
    });
    for (int64_t channel = 0; channel < type_.shape[0]; ++channel) {
      const int32_t zero_point = type_.quant.zero_point(channel);
      for (int16_t& code : row(channel)) code = static_cast<int16_t>(code - zero_point);
      steps.push_back(type_.quant.step(channel));
    }
  }

  std::span<int16_t> row(int64_t channel) {
    const size_t length = distances_.size() / type_.shape[0];
    return std::span(distances_).subspan(channel * length, length);
  }

  // Symmetric if the distances allow it, and otherwise unsigned with a zero point for each channel.
  Array finished() {
    const bool narrow = info(type_.dtype).bits == 4;
    const DataTypeInfo& symmetric = info(narrow ? DataType::QS4 : DataType::QS8);
    const auto [lowest, highest] = std::ranges::minmax(distances_);
    const bool is_symmetric = lowest >= symmetric.lowest_code && highest <= symmetric.highest_code;
    TensorType type{
        narrow ? DataType::QS4 : DataType::QS8, type_.shape, {.factors = {steps.begin(), steps.end()}}};
    if (!is_symmetric) {
      type.dtype = narrow ? DataType::QU4 : DataType::QU8;
      for (int64_t channel = 0; channel < type.shape[0]; ++channel) {
        const int32_t zero_point = std::max(0, -std::ranges::min(row(channel)));
        for (int16_t& distance : row(channel)) distance = static_cast<int16_t>(distance + zero_point);
        type.quant.zero_points.push_back(zero_point);
      }
    }
    Array filter(type);
    std::ranges::transform(distances_, filter.mutable_bytes().begin(),
                           [](int16_t code) { return static_cast<std::byte>(code); });
    return filter;
  }

  std::vector<double> steps;

 private:
  TensorType type_;
  std::vector<int16_t> distances_;
};

// Returns whether any channel had to be coarsened.
bool make_room(EditableFilter& filter, const TensorType& source, std::span<const double> bias) {
  constexpr double kRoundingMargin = 1.0001;
  const double reach = has_wide_accumulator(source) ? 0 : code_reach(source);
  bool changed = false;
  for (int64_t channel = 0; channel < std::ssize(bias); ++channel) {
    const double bias_step = source.quant.scale * filter.steps[channel];
    double weights = 0;
    for (const int16_t distance : filter.row(channel)) weights += std::abs(distance);
    const double bound = accumulator_bound(reach, weights, std::abs(bias[channel]) / bias_step);
    if (bound * kRoundingMargin < kAccumulatorLimit && bias_step >= kSmallestBiasStep) continue;

    // Rounding can double a small distance, hence the 2.
    const double coarsening =
        std::max(2 * kRoundingMargin * bound / kAccumulatorLimit, kSmallestBiasStep / bias_step);
    filter.steps[channel] *= coarsening;
    for (int16_t& distance : filter.row(channel))
      distance = static_cast<int16_t>(std::lrint(distance / coarsening));
    changed = true;
  }
  return changed;
}

}  // namespace

std::vector<double> real_bias(const Array& bias) {
  if (!bias.type().quantized()) return {bias.values<float>().begin(), bias.values<float>().end()};
  const Quantization& quant = bias.type().quant;
  std::vector<double> values;
  for (const int64_t code : bias.to_integers()) {
    const int64_t channel = std::ssize(values);
    values.push_back(static_cast<double>(code - quant.zero_point(channel)) * quant.step(channel));
  }
  return values;
}

Array scaled_codes(const Array& filter, std::span<const double> gains) {
  EditableFilter scaled(filter);
  for (int64_t channel = 0; channel < std::ssize(gains); ++channel) {
    const double step = scaled.steps[channel] * std::abs(gains[channel]);
    const bool vanishes = step < kSmallestBiasStep;
    const int sign = gains[channel] < 0 ? -1 : 1;
    for (int16_t& distance : scaled.row(channel))
      distance = static_cast<int16_t>(vanishes ? 0 : sign * distance);
    if (!vanishes) scaled.steps[channel] = step;
  }
  return scaled.finished();
}

Weights integer_weights(const TensorType& source, Array filter, std::span<const double> bias) {
  require(std::ranges::all_of(bias, [](double value) { return std::isfinite(value); }),
          "its bias is not finite");
  EditableFilter editable(filter);
  const bool signed_with_zero_point =
      info(filter.dtype()).lowest_code < 0 && !filter.type().quant.zero_points.empty();
  if (make_room(editable, source, bias) || signed_with_zero_point) filter = editable.finished();

  const TensorType type{
      DataType::QS32, {std::ssize(bias)}, bias_quantization(source.quant, filter.type().quant)};
  std::vector<int64_t> codes;
  for (const double value : bias) codes.push_back(std::llrint(value / type.quant.step(std::ssize(codes))));
  return {std::move(filter), Array::integers(type, codes)};
}

}  // namespace qport::passes
