// Chooses the codes and the bias of one group of a layer so that, fed by the integer network, it comes
// closest to the float layer fed by the float network.
#pragma once

#include <string>
#include <vector>

#include "quantizer/weights/layer_weights.h"

namespace qport::quantizer {

// Each matrix has a row for each sampled place. The first `training_rows` may be fitted to; the others come
// from samples that no fit has seen, and judge.
struct GroupEvidence {
  Matrix codes;  // the integer network's source, less its zero points
  Matrix
      shortfall;  // by output: the float network's pre-activation, less that of the float filter on `codes`
  Matrix relevance;               // by output: how much of an error there gets through the activation
  std::vector<float> importance;  // by output
  int64_t training_rows = 0;
  bool is_linear = false;  // there is no activation, so every relevance is 1
};

struct FittedGroup {
  RoundedRows rows;
  bool refitted = false;
};

FittedGroup fit_group(const LayerWeights& weights, int64_t group, const GroupEvidence& evidence, bool refit,
                      bool correct_bias, const std::string& isa);

}  // namespace qport::quantizer
