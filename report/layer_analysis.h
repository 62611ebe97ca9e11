// Where a model's error arises: each of its tensors is held against the reference's tensor of that origin.
#pragma once

#include "report/comparison.h"

namespace qport {

// Works on a few of the batches, whose number depends only on the model's cost. `outputs` tell how to judge
// the outputs.
LayerAnalysis analyze_layers(const ComparedModel& reference, const ComparedModel& other,
                             const std::vector<OutputResult>& outputs, const Batches& batches,
                             const std::string& isa);

}  // namespace qport
