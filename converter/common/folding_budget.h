// Keeps a small file from making an import compute for minutes, or fill the memory, with constants.
#pragma once

#include "ir/types.h"
#include "support/limits.h"

namespace qport {

class FoldingBudget {
 public:
  // Real models transform their weights a few times over, so each weight adds to what may be spent.
  void credit_weight(const TensorType& weight);

  // These refuse what would overdraw it.
  void require_room_for(const TensorType& constant) const;
  void spend_bytes(const TensorType& constant);
  void spend_work(double work);

 private:
  int64_t bytes_left_ = kMaxFoldingBytes;
  double work_left_ = kMaxFoldingWork;
};

}  // namespace qport
