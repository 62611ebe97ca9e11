// Depthwise convolution on floats or int32. 8-bit layers use the float form: their sums are whole numbers
// below 2^24, so it is exact, and a fused multiply-add is one instruction where integers need two.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa, class Lane>
class Depthwise {
 public:
  static void run(const DepthwiseCall& call) {
    if constexpr (std::is_same_v<Lane, float>) {
      if (call.dilation != 1) return row<kAnyWidth, 1>(call);
      if (call.kernel_width == 3 && call.stride == 1) return row<3, 1>(call);
      if (call.kernel_width == 3 && call.stride == 2) return row<3, 2>(call);
      if (call.kernel_width == 5 && call.stride == 1) return row<5, 1>(call);
      if (call.kernel_width == 5 && call.stride == 2) return row<5, 2>(call);
      if (call.kernel_width == 7 && call.stride == 1) return row<7, 1>(call);
    }
    row<kAnyWidth, 1>(call);
  }

 private:
  using V = Vector<Isa, Lane>;
  using Ints = typename Isa::Ints;
  static constexpr int kAnyWidth = 0;

  // Seven and eight both fill the pipeline, and between them divide the usual map sizes.
  template <int kWidth, int kStride>
  static void row(const DepthwiseCall& call) {
    int64_t x = 0;
    const int64_t sevens = (8 - call.width % 8) % 8;
    if (sevens * 7 <= call.width) {
      x = tiles<kWidth, kStride, 7>(call, x, sevens * 7);
    }
    x = tiles<kWidth, kStride, 8>(call, x, call.width);
    x = tiles<kWidth, kStride, 4>(call, x, call.width);
    x = tiles<kWidth, kStride, 2>(call, x, call.width);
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
    const int64_t pitch = call.channels * kSumBytes;
    const Output result = call.limits != nullptr ? call.result : Output{call.sums, pitch};
    const std::byte* weights = call.weights;
    for (int64_t channel = 0; channel < pitch; channel += sizeof(V)) {
      const V bias = load<V>(call.bias + channel);
      V sums[kPixels];
      QPORT_UNROLL for (V& sum : sums) sum = call.round_sums ? V{} : bias;
      for (int64_t y = 0; y < call.kernel_height; ++y, weights += call.kernel_width * sizeof(V)) {
        const std::byte* source = call.rows[y] + x * call.stride * pitch + channel;
        if constexpr (kWidth == kAnyWidth) {
          add_any_row(sums, call, source, pitch, weights);
        } else {
          add_row<kWidth, kStride>(sums, source, pitch, weights);
        }
      }
      if constexpr (std::is_same_v<Lane, float>) {
        if (call.round_sums) {
          QPORT_UNROLL for (V& sum : sums) sum = bits_as<V>(Isa::round(sum) + bits_as<Ints>(bias));
        } else if (call.limits != nullptr) {
          const V low = splat<V>(call.limits->low);
          const V high = splat<V>(call.limits->high);
          QPORT_UNROLL for (V& sum : sums) sum = at_most(at_least(sum, low), high);
        }
      }
      std::byte* to = result.data + x * result.pitch + channel;
      QPORT_UNROLL for (int p = 0; p < kPixels; ++p, to += result.pitch) store(to, sums[p]);
    }
  }

  // Loads each source pixel once, and gives it to every output that reads it.
  template <int kWidth, int kStride, int kPixels>
  QPORT_INLINE static void add_row(V (&sums)[kPixels], const std::byte* source, int64_t pitch,
                                   const std::byte* weights) {
    V taps[kWidth];
    QPORT_UNROLL for (int k = 0; k < kWidth; ++k) taps[k] = load<V>(weights + k * sizeof(V));
    QPORT_UNROLL for (int i = 0; i < (kPixels - 1) * kStride + kWidth; ++i, source += pitch) {
      const V pixel = in_register(load<V>(source));
      QPORT_UNROLL for (int p = 0; p < kPixels; ++p) {
        const int k = i - p * kStride;
        if (k >= 0 && k < kWidth) sums[p] = multiply_add(sums[p], pixel, taps[k]);
      }
    }
  }

  template <int kPixels>
  QPORT_INLINE static void add_any_row(V (&sums)[kPixels], const DepthwiseCall& call, const std::byte* source,
                                       int64_t pitch, const std::byte* weights) {
    for (int64_t k = 0; k < call.kernel_width; ++k, source += call.dilation * pitch) {
      const V tap = load<V>(weights + k * sizeof(V));
      QPORT_UNROLL for (int p = 0; p < kPixels; ++p) {
        sums[p] = multiply_add(sums[p], load<V>(source + p * call.stride * pitch), tap);
      }
    }
  }

  QPORT_INLINE static V multiply_add(V sum, V a, V b) {
    if constexpr (std::is_same_v<Lane, float>) {
      return Isa::multiply_add(sum, a, b);
    } else {
      return sum + a * b;
    }
  }
};

}  // namespace qport::kernels
