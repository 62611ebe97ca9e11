// Depthwise convolution of unsigned 8-bit codes, two taps to a 16-bit product. The taps of two kernel rows
// are paired, and in an odd last row those of two columns. The Isa has one more primitive:
//
//   pair_codes(first, second)      a vector of Ints, with a code from each in the two halves of a lane
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class PairDepthwise {
 public:
  static void run(const DepthwiseCall& call) {
    switch (call.kernel_width) {
      case 3: return call.stride == 1 ? row<3, 1>(call) : row<3, 2>(call);
      case 5: return call.stride == 1 ? row<5, 1>(call) : row<5, 2>(call);
      default: return call.stride == 1 ? row<7, 1>(call) : row<7, 2>(call);
    }
  }

 private:
  using Ints = typename Isa::Ints;

  // Seven and eight between them divide the usual map sizes.
  template <int kWidth, int kStride>
  static void row(const DepthwiseCall& call) {
    const int64_t sevens = (8 - call.width % 8) % 8;
    int64_t x = sevens * 7 <= call.width ? tiles<kWidth, kStride, 7>(call, 0, sevens * 7) : 0;
    x = tiles<kWidth, kStride, 8>(call, x, call.width);
    x = tiles<kWidth, kStride, 3>(call, x, call.width);
    tiles<kWidth, kStride, 1>(call, x, call.width);
  }

  // Returns where it stopped.
  template <int kWidth, int kStride, int kPixels>
  QPORT_INLINE static int64_t tiles(const DepthwiseCall& call, int64_t x, int64_t end) {
    for (; x + kPixels <= end; x += kPixels) tile<kWidth, kStride, kPixels>(call, x);
    return x;
  }

  template <int kWidth, int kStride, int kPixels>
  [[gnu::noinline]] static void tile(const DepthwiseCall& shared_call, int64_t x) {
    const DepthwiseCall call = shared_call;  // a copy, which stores cannot alias
    const int64_t pitch = call.channels;
    const std::byte* weights = call.weights;
    for (int64_t channel = 0; channel < call.channels; channel += Isa::kLanes) {
      Ints sums[kPixels];
      QPORT_UNROLL for (Ints& sum : sums) sum = load<Ints>(call.bias + channel * kSumBytes);
      const int64_t at = x * kStride * pitch + channel;
      int64_t y = 0;
      for (; y + 1 < call.kernel_height; y += 2)
        add_pairs<kWidth, kStride, 1>(sums, call.rows[y] + at, call.rows[y + 1] + at, pitch, weights);
      if (y < call.kernel_height)
        add_pairs<kWidth, kStride, 2>(sums, call.rows[y] + at, call.rows[y] + at + pitch, pitch, weights);
      std::byte* to = call.sums + (x * pitch + channel) * kSumBytes;
      QPORT_UNROLL for (int p = 0; p < kPixels; ++p, to += pitch * kSumBytes) store(to, sums[p]);
    }
  }

  // The pairs of taps start kTapStep columns apart. Each pair of source pixels is made once, and given to
  // every output that reads it.
  template <int kWidth, int kStride, int kTapStep, int kPixels>
  QPORT_INLINE static void add_pairs(Ints (&sums)[kPixels], const std::byte* first, const std::byte* second,
                                     int64_t pitch, const std::byte*& weights) {
    constexpr int kTaps = (kWidth + kTapStep - 1) / kTapStep;
    Ints taps[kTaps];
    QPORT_UNROLL for (int k = 0; k < kTaps; ++k, weights += sizeof(Ints)) taps[k] = load<Ints>(weights);
    int64_t at = 0;
    QPORT_UNROLL for (int i = 0; i < (kPixels - 1) * kStride + kWidth; ++i, at = opaque(at + pitch)) {
      const Ints codes = Isa::pair_codes(first + at, second + at);
      QPORT_UNROLL for (int p = 0; p < kPixels; ++p) {
        const int k = i - p * kStride;
        if (k >= 0 && k < kWidth && k % kTapStep == 0)
          sums[p] = in_register(sums[p] + Isa::multiply_words(codes, taps[k / kTapStep]));
      }
    }
  }
};

}  // namespace qport::kernels
