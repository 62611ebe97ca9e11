// The source and result transforms of Winograd's F(2, 3). They only add and subtract, so on integers they
// are exact: 8-bit codes stay within int16, and int32 sums may wrap around on the way.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa, class Element, class SumLane>
class Winograd {
 public:
  static constexpr WinogradKernel kernel() { return {to_points, to_pixels}; }

 private:
  using V = Vector<Isa, Element>;
  using Sum = Vector<Isa, SumLane>;

  struct Column {
    V values[4];
  };

  QPORT_INLINE static Column transformed_column(const std::byte* from, int64_t pitch) {
    const V a = load<V>(from);
    const V b = load<V>(from + pitch);
    const V c = load<V>(from + 2 * pitch);
    const V d = load<V>(from + 3 * pitch);
    return {{a - c, b + c, c - b, b - d}};
  }

  static void to_points(const WinogradCall& shared_call) {
    const WinogradCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t tile = 0; tile < call.tiles; ++tile) {
      for (int64_t at = 0; at < call.channels * int64_t{sizeof(Element)}; at += sizeof(V)) {
        const std::byte* from = call.pixels + 2 * tile * call.pixel_pitch + at;
        const Column a = transformed_column(from, call.row_pitch);
        const Column b = transformed_column(from + call.pixel_pitch, call.row_pitch);
        const Column c = transformed_column(from + 2 * call.pixel_pitch, call.row_pitch);
        const Column d = transformed_column(from + 3 * call.pixel_pitch, call.row_pitch);
        std::byte* to = call.points + tile * call.tile_pitch + at;
        QPORT_UNROLL for (int y = 0; y < 4; ++y, to += 4 * call.point_pitch) {
          store(to, a.values[y] - c.values[y]);
          store(to + call.point_pitch, b.values[y] + c.values[y]);
          store(to + 2 * call.point_pitch, c.values[y] - b.values[y]);
          store(to + 3 * call.point_pitch, b.values[y] - d.values[y]);
        }
      }
    }
  }

  QPORT_INLINE static Sum with_bias(Sum sum, Sum bias) {
    if constexpr (std::is_same_v<SumLane, float>) {
      return sum + bias;
    } else {
      return bits_as<Sum>(bits_as<typename Isa::Ints>(sum) >> 2) + bias;
    }
  }

  static void to_pixels(const WinogradCall& shared_call) {
    const WinogradCall call = shared_call;
    for (int64_t tile = 0; tile < call.tiles; ++tile) {
      for (int64_t at = 0; at < call.channels * kSumBytes; at += sizeof(Sum)) {
        const std::byte* from = call.points + tile * call.tile_pitch + at;
        Sum halves[2][4];
        QPORT_UNROLL for (int y = 0; y < 4; ++y, from += 4 * call.point_pitch) {
          const Sum b = load<Sum>(from + call.point_pitch);
          const Sum c = load<Sum>(from + 2 * call.point_pitch);
          halves[0][y] = load<Sum>(from) + b + c;
          halves[1][y] = b - c - load<Sum>(from + 3 * call.point_pitch);
        }
        const Sum bias = load<Sum>(call.bias + at);
        QPORT_UNROLL for (int x = 0; x < 2; ++x) {
          const Sum* half = halves[x];
          std::byte* to = call.pixels + (2 * tile + x) * call.pixel_pitch + at;
          store(to, with_bias(half[0] + half[1] + half[2], bias));
          store(to + call.row_pitch, with_bias(half[1] - half[2] - half[3], bias));
        }
      }
    }
  }
};

}  // namespace qport::kernels
