// The pass over all samples: what the models' outputs say.
#pragma once

#include "report/comparison.h"

namespace qport {

// Fills in each result's classes, outputs and changed samples.
void score_outputs(const std::vector<ComparedModel>& models, const std::string& isa,
                   std::vector<ModelResult>& results);

}  // namespace qport
