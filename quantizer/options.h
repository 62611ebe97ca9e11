// What a user can choose about quantization.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/types.h"

namespace qport {

// How an activation's range is chosen from its histogram.
enum class RangeMethod : uint8_t { Mse, MinMax, Percentile, Kl };

struct QuantizeOptions {
  RangeMethod method = RangeMethod::Mse;
  double percentile = 99.999;
  std::optional<DataType> weights;  // both default to the target's own
  std::optional<DataType> activations;
  bool symmetric_activations = false;
  bool per_tensor = false;  // one scale for each filter and each activation

  bool equalize = true;
  bool correct_bias = true;
  bool refit = true;
  bool fast = false;  // nothing goes layer by layer: no refit, and biases are corrected from the statistics

  std::vector<std::string> keep_float;  // shell patterns for node and tensor names

  std::string isa;  // for the sessions that it runs
};

}  // namespace qport
