// The product of two float matrices, summed in doubles in the reference's order.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class MatrixProduct {
 public:
  static void run(const MatrixCall& shared_call) {
    const MatrixCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      int64_t row = 0;
      for (; row + kTileRows <= call.rows; row += kTileRows) tile<kTileRows>(call, row, column);
      for (; row < call.rows; ++row) tile<1>(call, row, column);
    }
  }

 private:
  static constexpr int kTileRows = 4;

  template <int kRows>
  QPORT_INLINE static void tile(const MatrixCall& call, int64_t row, int64_t column) {
    Doubles<Isa> sums[kRows] = {};
    for (int64_t k = 0; k < call.depth; ++k) {
      const auto right =
          Doubles<Isa>::from_floats(call.right.data + k * call.right.pitch + column * kSumBytes);
      QPORT_UNROLL for (int r = 0; r < kRows; ++r) {
        const double left = load<float>(call.left.data + (row + r) * call.left.pitch + k * kSumBytes);
        sums[r] += {right.low * left, right.high * left};
      }
    }
    QPORT_UNROLL for (int r = 0; r < kRows; ++r) {
      Isa::store_first(call.result.data + (row + r) * call.result.pitch + column * kSumBytes,
                       sums[r].to_floats(), smaller(call.columns - column, Isa::kLanes) * kSumBytes);
    }
  }
};

}  // namespace qport::kernels
