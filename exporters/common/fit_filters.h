// The weights of a layer that was quantized under other rules.
#pragma once

#include "ir/array.h"
#include "ir/target_rules.h"

namespace qport::rewrites {

struct FittedWeights {
  Array filter;
  Array bias;
  bool rounded = false;  // some weights have moved
};

// In a type that the target has. The codes are kept wherever they fit it.
FittedWeights fit_weights(const Array& filter, const Array& bias, const Quantization& source,
                          const TargetRules& rules);

}  // namespace qport::rewrites
