// The matrix product on NEON, whose multiplications can take one operand from a lane of a register. So a row
// of the source is loaded 16 bytes at a time, and serves several steps of depth. A `Product` has:
//
//   kSource, kInterleave       as in GemmKernel
//   Operand                    a register of the source or of weights
//   kStepBytes                 how much of a row one step consumes
//   Tile<rows, vectors>        sums in registers: made from the initial values, with add<steps>() and write()
#pragma once

#include "runtime/neon/registers.h"

namespace qport::kernels::neon {

template <class Product>
class Gemm {
 public:
  static constexpr GemmKernel kernel() {
    return {.run = run,
            .source = Product::kSource,
            .interleave = Product::kInterleave,
            .depth_unit = Product::kInterleave,
            .max_columns = kMaxVectors * kLanes};
  }

 private:
  // Sixteen sums leave half the registers for loading ahead, which in-order cores depend on.
  static constexpr int kTileRows = 4;
  static constexpr int kMaxVectors = 4;
  static constexpr int kStepsInVector = kVectorBytes / Product::kStepBytes;

  static void run(const GemmCall& call) {
    switch (call.columns / kLanes) {
      case 1: return with_width<1>(call);
      case 2: return with_width<2>(call);
      case 3: return with_width<3>(call);
      default: return with_width<kMaxVectors>(call);
    }
  }

  template <int kVectors>
  [[gnu::noinline]] static void with_width(const GemmCall& shared_call) {
    GemmCall call = shared_call;  // a copy, which moves down the rows
    for (; call.rows >= kTileRows; call.rows -= kTileRows) multiply<kTileRows, kVectors>(call);
    for (; call.rows > 0; --call.rows) multiply<1, kVectors>(call);
  }

  template <int kRows, int kVectors>
  QPORT_INLINE static void multiply(GemmCall& call) {
    typename Product::template Tile<kRows, kVectors> tile(call.initial);
    const std::byte* rows[kRows];
    QPORT_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = call.source + call.row_offsets[r];
    const int64_t bytes = call.depth / Product::kInterleave * Product::kStepBytes;
    const std::byte* weights = call.panel;
    int64_t segment = 0;
    do {
      int64_t at = call.segment_offsets[segment];
      const int64_t end = at + bytes;
      const int64_t vectors_end = end - (bytes & (kVectorBytes - 1));
      while (at != vectors_end) advance<kStepsInVector, kVectors>(tile, rows, at, weights);
      while (at != end) advance<1, kVectors>(tile, rows, at, weights);
    } while (++segment < call.segments);
    if constexpr (Product::kSource == Storage::F32) {
      if (call.limits != nullptr) tile.clamp(vdupq_n_f32(call.limits->low), vdupq_n_f32(call.limits->high));
    }
    tile.write(call.sums.data, call.sums.pitch);
    call.sums.data += kRows * call.sums.pitch;
    call.row_offsets = opaque(call.row_offsets + kRows);
  }

  template <int kSteps, int kVectors, int kRows, class Tile>
  QPORT_INLINE static void advance(Tile& tile, const std::byte* (&rows)[kRows], int64_t& at,
                                   const std::byte*& weights) {
    using Operand = typename Product::Operand;
    Operand source[kRows];
    QPORT_UNROLL for (int r = 0; r < kRows; ++r) source[r] = load<Operand>(rows[r] + at);
    tile.template add<kSteps>(source, weights);
    at = opaque(at + kSteps * Product::kStepBytes);
    weights = opaque(weights + kSteps * Product::kStepBytes * kVectors * kLanes);
  }
};

// A register of sums for each row and vector of columns.
template <class Sum, int kRows, int kVectors>
class TileSums {
 public:
  QPORT_INLINE explicit TileSums(const std::byte* initial) {
    QPORT_UNROLL for (auto& row : sums_) load_in_pairs(row, initial);
  }

  QPORT_INLINE void clamp(Sum low, Sum high) {
    QPORT_UNROLL for (auto& row : sums_) {
      QPORT_UNROLL for (Sum& sum : row) sum = vminq_f32(vmaxq_f32(sum, low), high);
    }
  }

  QPORT_INLINE void write(std::byte* to, int64_t pitch) const {
    QPORT_UNROLL for (int r = 0; r < kRows; ++r, to += pitch) store_in_pairs(to, sums_[r]);
  }

 protected:
  Sum sums_[kRows][kVectors];
};

// A tile for products that take one instruction. They supply `Sum`, and
// multiply_add<step>(sum, source, weights of the step, vector).
template <class Product, int kRows, int kVectors>
class LaneTile : public TileSums<typename Product::Sum, kRows, kVectors> {
  using Operand = typename Product::Operand;

 public:
  using TileSums<typename Product::Sum, kRows, kVectors>::TileSums;

  template <int kSteps>
  QPORT_INLINE void add(Operand (&source)[kRows], const std::byte* panel) {
    Weights weights;
    load_in_pairs(weights, panel);
    add_from<0, kSteps>(source, weights, panel);
  }

 private:
  static constexpr int64_t kWeightBytes = Product::kStepBytes * kVectors * kLanes;
  using Weights = Operand[(kWeightBytes + kVectorBytes - 1) / kVectorBytes];

  // Weights are loaded a step ahead of their use.
  template <int kStep, int kSteps>
  QPORT_INLINE void add_from(Operand (&source)[kRows], const Weights& weights, const std::byte* panel) {
    Weights next;
    if constexpr (kStep + 1 < kSteps) load_in_pairs(next, panel + (kStep + 1) * kWeightBytes);
    QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
      QPORT_UNROLL for (int r = 0; r < kRows; ++r) {
        auto& sum = this->sums_[r][v];
        sum = pinned(Product::template multiply_add<kStep>(sum, source[r], weights, v));
      }
    }
    if constexpr (kStep + 1 < kSteps) add_from<kStep + 1, kSteps>(source, next, panel);
  }
};

// The common part of products that use a LaneTile.
template <class Product, class Element, Storage kStorage, int kElements>
struct LaneProduct {
  static constexpr Storage kSource = kStorage;
  static constexpr int kInterleave = kElements;
  static constexpr int64_t kStepBytes = kElements * sizeof(Element);
  template <int kRows, int kVectors>
  using Tile = LaneTile<Product, kRows, kVectors>;
};

}  // namespace qport::kernels::neon
