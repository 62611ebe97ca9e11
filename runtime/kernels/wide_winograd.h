// The source and result transforms of Winograd's F(4, 3), on integers. They are exact: 8-bit codes grow at
// most 100 times, and so stay within int16, and int32 sums may wrap around on the way.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class WideWinograd {
 public:
  static constexpr WinogradKernel kernel() { return {to_points, to_pixels}; }

 private:
  using Words = Vector<Isa, uint16_t>;
  using Sum = Vector<Isa, uint32_t>;
  static constexpr int kTile = 4;
  static constexpr int kSide = 6;

  // One axis. It reads with in(index), and writes with out(index, value).
  template <class In, class Out>
  QPORT_INLINE static void spread(In in, Out out) {
    const Words a = in(1);
    const Words b = in(2);
    const Words c = in(3);
    const Words d = in(4);
    out(0, ((in(0) - b) << 2) + (d - b));
    out(1, (d - (b << 2)) + (c - (a << 2)));
    out(2, (d - (b << 2)) - (c - (a << 2)));
    out(3, (d - b) + ((c - a) << 1));
    out(4, (d - b) - ((c - a) << 1));
    out(5, (in(5) - c) - ((c - a) << 2));
  }

  // The filter's last point is a quarter of its due, to fit int16.
  template <class In, class Out>
  QPORT_INLINE static void gather(In in, Out out) {
    const Sum near_even = in(1) + in(2);
    const Sum near_odd = in(1) - in(2);
    const Sum far_even = in(3) + in(4);
    const Sum far_odd = (in(3) - in(4)) << 1;
    out(0, in(0) + near_even + far_even);
    out(1, near_odd + far_odd);
    out(2, near_even + (far_even << 2));
    out(3, near_odd + ((far_odd + in(5)) << 2));
  }

  // The sums are 576 = 9 * 64 times the true ones. Multiplying by 9's inverse divides by 9, even after a
  // wrap.
  QPORT_INLINE static Sum unscaled(Sum sum) {
    constexpr uint32_t kInverseOfNine = 0x38E38E39;
    static_assert(kInverseOfNine * 9 == 1);
    return bits_as<Sum>(bits_as<typename Isa::Ints>(sum * kInverseOfNine) >> 6);
  }

  static void to_points(const WinogradCall& shared_call) {
    const WinogradCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t tile = 0; tile < call.tiles; ++tile) {
      for (int64_t at = 0; at < call.channels * int64_t{sizeof(int16_t)}; at += sizeof(Words)) {
        Words halfway[kSide][kSide];
        const std::byte* from = call.pixels + kTile * tile * call.pixel_pitch + at;
        for (int x = 0; x < kSide; ++x, from += call.pixel_pitch) {
          spread([&](int y) QPORT_INLINE_LAMBDA { return load<Words>(from + y * call.row_pitch); },
                 [&](int y, Words value) QPORT_INLINE_LAMBDA { halfway[y][x] = value; });
        }
        std::byte* to = call.points + tile * call.tile_pitch + at;
        for (int y = 0; y < kSide; ++y, to += kSide * call.point_pitch) {
          spread([&](int x) QPORT_INLINE_LAMBDA { return halfway[y][x]; },
                 [&](int x, Words value) QPORT_INLINE_LAMBDA { store(to + x * call.point_pitch, value); });
        }
      }
    }
  }

  static void to_pixels(const WinogradCall& shared_call) {
    const WinogradCall call = shared_call;
    for (int64_t tile = 0; tile < call.tiles; ++tile) {
      for (int64_t at = 0; at < call.channels * kSumBytes; at += sizeof(Sum)) {
        Sum halfway[kTile][kSide];
        const std::byte* from = call.points + tile * call.tile_pitch + at;
        QPORT_UNROLL for (int y = 0; y < kSide; ++y, from = opaque(from + kSide * call.point_pitch)) {
          gather([&](int x) QPORT_INLINE_LAMBDA { return load<Sum>(from + x * call.point_pitch); },
                 [&](int x, Sum value) QPORT_INLINE_LAMBDA { halfway[x][y] = value; });
        }
        const Sum bias = load<Sum>(call.bias + at);
        std::byte* to = call.pixels + kTile * tile * call.pixel_pitch + at;
        QPORT_UNROLL for (int x = 0; x < kTile; ++x, to = opaque(to + call.pixel_pitch)) {
          gather([&](int y) QPORT_INLINE_LAMBDA { return halfway[x][y]; },
                 [&](int y, Sum value)
                     QPORT_INLINE_LAMBDA { store(to + y * call.row_pitch, unscaled(value) + bias); });
        }
      }
    }
  }
};

}  // namespace qport::kernels
