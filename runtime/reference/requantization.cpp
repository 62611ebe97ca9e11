#include "runtime/reference/requantization.h"

#include <algorithm>
#include <cmath>

#include "runtime/functions.h"

namespace qport::reference {

float Requantization::real(int64_t accumulator, int64_t channel, float residual) const {
  return activate(activation, static_cast<float>(accumulator) * channels[channel].bias_scale + residual);
}

int32_t Requantization::code(int64_t accumulator, int64_t channel, float residual) const {
  const Channel& constants = channels[channel];
  if (form == Form::FixedPoint) {
    const int64_t steps = constants.multiplier.apply(static_cast<int32_t>(accumulator));
    return static_cast<int32_t>(
        std::clamp<int64_t>(steps + constants.zero_point, constants.lowest, constants.highest));
  }
  const float steps = form == Form::Merged ? static_cast<float>(accumulator) * constants.merged_scale
                                           : real(accumulator, channel, residual) * constants.inverse_step;
  return round_to_code(steps, constants.zero_point, constants.lowest, constants.highest);
}

int32_t code_for(float value, const TensorType& type, int64_t channel, Rounding rounding) {
  const float step = type.quant.step(channel);
  const float steps = rounding == Rounding::FixedPoint ? std::round(value / step) : value * (1 / step);
  return round_to_code(steps, type.quant.zero_point(channel), info(type.dtype).lowest_code,
                       info(type.dtype).highest_code);
}

Requantization make_requantization(const Function& activation, const TensorType& source,
                                   const TensorType& filter, const TensorType& result, bool has_residual,
                                   Rounding rounding) {
  Requantization requantization = {.activation = activation};
  if (result.quantized() && activation.is_clamp() && !has_residual) {
    const bool android = rounding == Rounding::FixedPoint && source.dtype != DataType::QS16;
    requantization.form = android ? Requantization::Form::FixedPoint : Requantization::Form::Merged;
  }
  const bool clamps_codes = requantization.form != Requantization::Form::Real && !activation.is_identity();
  for (int64_t c = 0; c < filter.shape[0]; ++c) {
    const float bias_scale = source.quant.scale * filter.quant.step(c);
    const float step = result.quant.step(c);
    requantization.channels.push_back({
        .bias_scale = bias_scale,
        .merged_scale = bias_scale / step,
        .multiplier = FixedPointMultiplier::from(double{bias_scale} / step),
        .inverse_step = 1 / step,
        .zero_point = result.quant.zero_point(c),
        .lowest =
            clamps_codes ? code_for(activation.low, result, c, rounding) : info(result.dtype).lowest_code,
        .highest =
            clamps_codes ? code_for(activation.high, result, c, rounding) : info(result.dtype).highest_code,
    });
  }
  return requantization;
}

}  // namespace qport::reference
