// Tries the usual ways to prepare pictures on a model that scores poorly.
#pragma once

#include "report/comparison.h"

namespace qport {

struct BetterPreprocessing {
  Preprocessing preprocessing;
  LabelScore score;  // the reference's is with the model's own preprocessing, on the same samples
};

// The best of both channel orders and the common normalizations, if it beats the model's own beyond doubt.
// The model is the examiner's reference.
std::optional<BetterPreprocessing> find_better_preprocessing(const ComparedModel& model,
                                                             const Examiner& examiner,
                                                             const Batches& batches);

}  // namespace qport
