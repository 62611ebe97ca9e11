// The pass over all samples: what the models' outputs say.
#pragma once

#include "report/comparison.h"

namespace qport {

// An output's real values, or its integers, stored plainly.
Array plain_values(const Array& output);

// Fills in each result's classes, outputs and changed samples.
void score_outputs(const std::vector<ComparedModel>& models, const std::string& isa,
                   std::vector<ModelResult>& results);

}  // namespace qport
