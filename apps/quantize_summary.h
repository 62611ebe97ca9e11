// What `quantize` says of its result, as text and as JSON.
#pragma once

#include "apps/commands.h"
#include "evaluation/verdict/held_out_judge.h"
#include "report/comparison.h"

namespace qport {

struct QuantizeVerdict {
  ChosenTask task;
  HeldOutVerdict found;
  std::vector<Finding> findings;  // sought for a poor model
};

std::string summary_text(const QuantizeResult& result, const QuantizeVerdict& verdict);
void add_summary(Json& object, const QuantizeResult& result, const QuantizeVerdict& verdict);

}  // namespace qport
