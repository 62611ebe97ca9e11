// Pooling windows.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class Windows {
 public:
  static void maximum(const WindowCall& shared_call) {
    const WindowCall call = shared_call;  // a copy, which stores cannot alias
    with_element(call.storage, [&]<class T>(T) QPORT_INLINE_LAMBDA {
      const int64_t bytes = call.channels * int64_t{sizeof(T)};
      for (int64_t window = 0; window < call.repeats; ++window) {
        const std::byte* from = call.source + window * call.source_advance;
        std::byte* to = call.result + window * call.result_advance;
        for (int64_t at = 0; at < bytes; at += sizeof(Floats)) {
          Isa::store_first(to + at, largest<T>(call, from + at), smaller(bytes - at, sizeof(Floats)));
        }
      }
    });
  }

  static void average(const WindowCall& shared_call) {
    const WindowCall call = shared_call;
    with_element(call.storage, [&]<class T>(T) QPORT_INLINE_LAMBDA {
      for (int64_t channel = 0; channel < call.channels; channel += Isa::kLanes) {
        const Decoder<Isa, T> decoder(call.decoding, channel);
        const Floats scale = (std::is_same_v<T, float> ? splat<Floats>(1) : decoder.step) / call.divisor;
        const int64_t bytes = smaller(call.channels - channel, Isa::kLanes) * kSumBytes;
        for (int64_t window = 0; window < call.repeats; ++window) {
          const std::byte* from = call.source + window * call.source_advance + channel * sizeof(T);
          Isa::store_first(call.result + window * call.result_advance + channel * kSumBytes,
                           sum<T>(call, from, decoder.zero_point) * scale, bytes);
        }
      }
    });
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;

  template <class T>
  QPORT_INLINE static Vector<Isa, T> largest(const WindowCall& call, const std::byte* from) {
    using V = Vector<Isa, T>;
    V most = load<V>(from);
    if constexpr (std::is_same_v<T, float>) most = splat<V>(-kInfinity);  // so that a NaN never wins
    for (int64_t y = 0; y < call.rows; ++y, from += call.row_pitch) {
      for (int64_t x = 0; x < call.columns; ++x) most = at_least(most, load<V>(from + x * call.column_pitch));
    }
    return most;
  }

  template <class T>
  QPORT_INLINE static Floats sum(const WindowCall& call, const std::byte* from, Ints zero_point) {
    std::conditional_t<std::is_same_v<T, float>, Doubles<Isa>, Ints> total = {};
    for (int64_t y = 0; y < call.rows; ++y, from += call.row_pitch) {
      for (int64_t x = 0; x < call.columns; ++x) {
        if constexpr (std::is_same_v<T, float>) {
          total += Doubles<Isa>::from_floats(from + x * call.column_pitch);
        } else {
          total += Isa::widen(reinterpret_cast<const T*>(from + x * call.column_pitch));
        }
      }
    }
    if constexpr (std::is_same_v<T, float>) {
      return total.to_floats();
    } else {
      return to_floats<Isa>(total - zero_point * static_cast<int32_t>(call.rows * call.columns));
    }
  }
};

}  // namespace qport::kernels
