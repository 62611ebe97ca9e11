// Tries the usual ways to prepare pictures on a classifier that scores poorly.
#pragma once

#include "report/comparison.h"

namespace qport {

struct BetterPreprocessing {
  Preprocessing preprocessing;
  Proportion before;  // top-1 on the same labelled samples
  Proportion after;
};

// The best of both channel orders and the common normalizations, if it beats the model's own beyond doubt.
std::optional<BetterPreprocessing> find_better_preprocessing(const ComparedModel& model,
                                                             const std::string& isa);

}  // namespace qport
