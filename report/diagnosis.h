// Names the likely causes of lost accuracy, and the flag to try for each.
#pragma once

#include "report/comparison.h"

namespace qport {

// The comparison's models must be measured and judged. The most basic causes come first.
std::vector<Finding> diagnose(const std::vector<ComparedModel>& models, const Comparison& comparison,
                              const Examiner& examiner, const Batches& batches);

}  // namespace qport
