// What turns an integer layer's accumulator into its result. Tuned kernels take their constants from here.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"
#include "ir/rounding.h"
#include "ir/types.h"
#include "runtime/reference/fixed_point.h"

namespace qport::reference {

struct Requantization {
  enum class Form : uint8_t {
    Merged,      // code = round(acc * merged_scale) + zero_point
    FixedPoint,  // code = multiplier.apply(acc) + zero_point
    Real,        // y = activation(acc * bias_scale + residual); code = round(y * inverse_step) + zero_point
  };

  struct Channel {
    float bias_scale = 1;
    float merged_scale = 1;
    FixedPointMultiplier multiplier;
    float inverse_step = 1;
    int32_t zero_point = 0;
    // The type's limits. In the first two forms they are narrowed to carry out the clamp.
    int32_t lowest = 0;
    int32_t highest = 0;
  };

  Form form = Form::Real;
  Function activation;
  std::vector<Channel> channels;

  // The residual is its real value, step * (code - zero_point), or 0 when there is none.
  float real(int64_t accumulator, int64_t channel, float residual) const;
  int32_t code(int64_t accumulator, int64_t channel, float residual) const;
};

// The code for a real value, such as a clamp's limit. Android divides and rounds ties away from zero.
int32_t code_for(float value, const TensorType& type, int64_t channel, Rounding rounding);

Requantization make_requantization(const Function& activation, const TensorType& source,
                                   const TensorType& filter, const TensorType& result, bool has_residual,
                                   Rounding rounding);

}  // namespace qport::reference
