#include "converter/common/folding_budget.h"

#include "support/messages.h"

namespace qport {

void FoldingBudget::credit_weight(const TensorType& weight) {
  bytes_left_ += kFoldingPerWeight * weight.elements();
  work_left_ += static_cast<double>(kFoldingPerWeight * weight.elements());
}

void FoldingBudget::require_room_for(const TensorType& constant) const {
  check_type(constant);
  if (static_cast<int64_t>(constant.bytes()) <= bytes_left_) return;
  refuse("the constant {} would pass the limit on what an import computes: {} bytes, and {} for each weight",
         to_string(constant), kMaxFoldingBytes, kFoldingPerWeight);
}

void FoldingBudget::spend_bytes(const TensorType& constant) {
  require_room_for(constant);
  bytes_left_ -= static_cast<int64_t>(constant.bytes());
}

void FoldingBudget::spend_work(double work) {
  require(work <= work_left_,
          "its {:.2g} operations on constants would pass the limit on what an import computes: {}, and {} "
          "for each "
          "weight",
          work, kMaxFoldingWork, kFoldingPerWeight);
  work_left_ -= work;
}

}  // namespace qport
