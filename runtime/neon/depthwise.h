// The 3 x 3 depthwise convolution. NEON has enough registers to keep a block of channels' whole filter while
// it walks along a row, and to give each source column to every sum that reads it. `Taps` is that filter:
//
//   kChannels, Element          how many channels fill a register of the source, and with what
//   kBytes                      its size among the packed weights, from which it is constructed
//   Sums                        registers for one pixel's sums, in an array called `vectors`
//   add<x...>(column, sums...)  multiplies three rows by the filter's column x, for each of the sums
#pragma once

#include "runtime/neon/registers.h"

namespace qport::kernels::neon {

inline constexpr int kFilterSide = 3;

template <class Taps, int kStride, bool kClamps>
class DepthwiseWalk {
 public:
  static void run(const DepthwiseCall& shared_call) {
    constexpr int kRun = 7;                  // divides the usual map sizes
    const DepthwiseCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t block = 0; block * Taps::kChannels < call.channels; ++block) {
      DepthwiseWalk walk(call, block);
      int64_t left = call.width;
      // Within an unrolled run, moving on to the next pixel only renames registers.
      for (; left >= kRun; left -= kRun) {
        QPORT_UNROLL for (int pixel = 0; pixel < kRun; ++pixel) walk.finish_pixel();
      }
      for (; left > 0; --left) walk.finish_pixel();
    }
  }

 private:
  using Sums = typename Taps::Sums;

  QPORT_INLINE DepthwiseWalk(const DepthwiseCall& call, int64_t block)
      : taps_(call.weights + block * Taps::kBytes),
        rows_{call.rows[0], call.rows[1], call.rows[2]},
        channels_(call.channels),
        at_(block * kVectorBytes),
        bias_(call.bias + block * sizeof(Sums)),
        to_((kClamps ? call.result.data : call.sums) + block * sizeof(Sums)),
        result_pitch_(call.result.pitch),
        limits_(kClamps ? *call.limits : Range{}),
        first_(bias()) {
    add_column<0>(first_);
    if constexpr (kStride == 1) {
      second_ = bias();
      add_column<1, 0>(first_, second_);
    }
  }

  QPORT_INLINE void finish_pixel() {
    if constexpr (kStride == 2) add_column<1>(first_);
    Sums done = first_;
    if constexpr (kStride == 1) {
      first_ = second_;
      second_ = bias();
      add_column<2, 1, 0>(done, first_, second_);
    } else {
      first_ = bias();
      add_column<2, 0>(done, first_);
    }
    if constexpr (kClamps) {
      // Both keep a NaN.
      QPORT_UNROLL for (float32x4_t& sum : done.vectors) sum =
          vminq_f32(vmaxq_f32(sum, vdupq_n_f32(limits_.low)), vdupq_n_f32(limits_.high));
    }
    to_ = opaque(to_);
    store_in_pairs(to_, done.vectors);
    to_ += kClamps ? result_pitch_ : channels_ * kSumBytes;
  }

  QPORT_INLINE Sums bias() const {
    Sums sums;
    load_in_pairs(sums.vectors, bias_);
    return sums;
  }

  template <int... kX, class... Each>
  QPORT_INLINE void add_column(Each&... sums) {
    using Source = typename VectorOf<typename Taps::Element, kVectorBytes>::Type;
    const Source column[kFilterSide] = {load<Source>(rows_[0] + at_), load<Source>(rows_[1] + at_),
                                        load<Source>(rows_[2] + at_)};
    at_ = opaque(at_ + channels_ * sizeof(typename Taps::Element));
    taps_.template add<kX...>(column, sums...);
  }

  Taps taps_;
  const std::byte* rows_[kFilterSide];
  int64_t channels_;
  int64_t at_;
  const std::byte* bias_;
  std::byte* to_;
  int64_t result_pitch_;
  Range limits_;
  Sums first_;        // of the next pixel, which has had the columns before at_
  Sums second_ = {};  // of the one after it, at stride 1
};

// For a stride of 1 or 2.
template <class Taps, bool kClamps = false>
void depthwise_3x3(const DepthwiseCall& call) {
  (call.stride == 1 ? DepthwiseWalk<Taps, 1, kClamps>::run : DepthwiseWalk<Taps, 2, kClamps>::run)(call);
}

}  // namespace qport::kernels::neon
