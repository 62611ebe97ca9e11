// The matrix product under every dense, direct and Winograd layer. A `Product` says how to multiply:
//
//   kLanes, Sum                    a vector of sums
//   Element, kSource               how the source is stored
//   kInterleave                    how many elements of depth one step consumes
//   kRows[]                        the rows of a tile that is 1, 2, ... vectors wide
//   load_source(), load_weights(), multiply_add(sum, source, weights)
//   kPlanes                        optional: a step's weights are packed as so many shorter steps
//   find_row_terms(call)           optional, as in GemmKernel
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Product>
class Gemm {
 public:
  static constexpr GemmKernel kernel() {
    GemmKernel kernel = {.run = run,
                         .source = Product::kSource,
                         .interleave = Product::kInterleave / kPlanes,
                         .depth_unit = Product::kInterleave,
                         .max_columns = kMaxVectors * Product::kLanes};
    if constexpr (kHasRowTerms) kernel.find_row_terms = Product::find_row_terms;
    return kernel;
  }

 private:
  using Sum = typename Product::Sum;
  static constexpr bool kHasRowTerms = requires { Product::find_row_terms; };
  static constexpr int kPlanes = [] {
    if constexpr (requires { Product::kPlanes; }) return Product::kPlanes;
    return 1;
  }();
  static constexpr int kMaxVectors = sizeof(Product::kRows) / sizeof(int);
  static constexpr int64_t kStepBytes = Product::kInterleave * sizeof(typename Product::Element);
  static constexpr int64_t kWeightBytes = kStepBytes * Product::kLanes;

  static void run(const GemmCall& call) { with_width<kMaxVectors>(call); }

  template <int kVectors>
  QPORT_INLINE static void with_width(const GemmCall& call) {
    if constexpr (kVectors > 1) {
      if (call.columns < kVectors * Product::kLanes) return with_width<kVectors - 1>(call);
    }
    tiles<Product::kRows[kVectors - 1], kVectors>(call, 0, 0);
  }

  // Whole tiles while they fit, then lower ones.
  template <int kRows, int kVectors>
  [[gnu::noinline]] static void tiles(const GemmCall& call, int64_t row, int64_t done) {
    // A tile prefetches a vector at each step.
    const int64_t share = call.segments * (call.depth / Product::kInterleave) * kWeightBytes;
    for (; row + kRows <= call.rows; row += kRows, done += share) {
      // A last tile of one row would wait on its loads, so lower tiles share the rest.
      if (kRows > 2 && row + kRows + 1 == call.rows) break;
      tile<kRows, kVectors>(call, row, done < call.upcoming_bytes ? call.upcoming + done : call.panel);
    }
    if constexpr (kRows > 1) {
      if (row < call.rows) tiles<(kRows > 4 ? 4 : kRows - 1), kVectors>(call, row, done);
    }
  }

  template <int kRows, int kVectors>
  QPORT_INLINE static void tile(const GemmCall& call, int64_t first_row, const std::byte* upcoming) {
    Sum sums[kRows][kVectors];
    const std::byte* rows[kRows];
    QPORT_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = call.source + call.row_offsets[first_row + r];
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = load<Sum>(call.initial + v * sizeof(Sum));
      if constexpr (kHasRowTerms) {
        QPORT_UNROLL for (Sum& sum : sums[r]) sum += call.row_terms[first_row + r];
      }
    }
    const std::byte* weights = call.panel;
    int64_t segment = 0;
    do {
      int64_t at = call.segment_offsets[segment];
      const int64_t end = at + call.depth * int64_t{sizeof(typename Product::Element)};
      do {
        step(sums, rows, at, weights);
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += kWeightBytes;
        weights += kVectors * kWeightBytes;
        at += kStepBytes;
      } while (at != end);
    } while (++segment < call.segments);
    if constexpr (Product::kSource == Storage::F32) {
      if (call.limits != nullptr) {
        const Sum low = splat<Sum>(call.limits->low);
        const Sum high = splat<Sum>(call.limits->high);
        QPORT_UNROLL for (auto& row : sums) {
          QPORT_UNROLL for (Sum& sum : row) sum = at_most(at_least(sum, low), high);
        }
      }
    }
    const int64_t pitch = call.sums.pitch;
    std::byte* to = call.sums.data + first_row * pitch;
    QPORT_UNROLL for (int r = 0; r < kRows; ++r, to += pitch) {
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) store(to + v * sizeof(Sum), sums[r][v]);
    }
  }

  template <int kRows, int kVectors>
  QPORT_INLINE static void step(Sum (&sums)[kRows][kVectors], const std::byte* (&rows)[kRows], int64_t at,
                                const std::byte* panel) {
    constexpr int64_t kPitch = kWeightBytes / kPlanes;
    decltype(Product::load_weights(panel, 0)) weights[kVectors];
    QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
      weights[v] = Product::load_weights(panel + v * kPitch, kVectors * kPitch);
    }
    QPORT_UNROLL for (int r = 0; r < kRows; ++r) {
      const auto source = Product::load_source(rows[r] + at);
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = Product::multiply_add(sums[r][v], source, weights[v]);
      }
    }
  }
};

// The common part of products that multiply one 4-byte group of the source by a vector of such groups.
template <class Isa, class Lane, class SourceElement, Storage kStorage>
struct BroadcastProduct {
  using Sum = Vector<Isa, Lane>;
  using Element = SourceElement;
  static constexpr Storage kSource = kStorage;
  static constexpr int kLanes = Isa::kLanes;
  static constexpr int kInterleave = sizeof(Lane) / sizeof(Element);

  QPORT_INLINE static Sum load_source(const std::byte* from) { return load<Lane>(from) - Sum{}; }
  QPORT_INLINE static Sum load_weights(const std::byte* from, int64_t /*plane_pitch*/) {
    return load<Sum>(from);
  }
};

template <class Isa, int... kTileRows>
struct FloatProduct : BroadcastProduct<Isa, float, float, Storage::F32> {
  using Sum = typename Isa::Floats;
  static constexpr int kRows[] = {kTileRows...};
  QPORT_INLINE static Sum multiply_add(Sum sum, Sum a, Sum b) { return Isa::multiply_add(sum, a, b); }
};

}  // namespace qport::kernels
