// The weights of a layer that was quantized elsewhere.
#pragma once

#include <span>
#include <vector>

#include "ir/array.h"

namespace qport::passes {

struct Weights {
  Array filter;
  Array bias;
};

// One real value for each channel of a rank-1 bias, without the rounding of float32.
std::vector<double> real_bias(const Array& bias);

// The filter's channel c times gains[c], exactly: only its scale and the sign of its codes change.
Array scaled_codes(const Array& filter, std::span<const double> gains);

// Rounds the bias to src_scale * filter_scale. Where the accumulator could then overflow, that channel's
// filter gets a coarser scale; such weights are so small beside their bias that this costs nothing.
Weights integer_weights(const TensorType& source, Array filter, std::span<const double> bias);

}  // namespace qport::passes
