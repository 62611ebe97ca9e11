// The kernels that do little arithmetic: staging, decoding and combining.
#pragma once

#include <utility>

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class Elementwise {
 public:
  static void stage(const StageCall& call) {
    with_element(call.from, [&]<class T>(T) QPORT_INLINE_LAMBDA {
      if (call.from == call.to) {
        return stage_with<T>(call,
                             [](const T* from) QPORT_INLINE_LAMBDA { return load<Vector<Isa, T>>(from); });
      }
      if constexpr (!std::is_same_v<T, float>) stage_codes<T>(call);
    });
  }

  static void interleave(const InterleaveCall& call) {
    if (call.element_bytes == 1) return interleave_as<uint8_t>(call, std::make_index_sequence<16>{});
    interleave_as<uint32_t>(call, std::make_index_sequence<4>{});
  }

  static void decode(const DecodeCall& shared_call) {
    const DecodeCall call = shared_call;  // a copy, which stores cannot alias
    with_element(call.storage, [&]<class T>(T) QPORT_INLINE_LAMBDA {
      for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
        const Decoder<Isa, T> decoder(call.decoding, column);
        const int64_t bytes = smaller(call.columns - column, Isa::kLanes) * kSumBytes;
        const std::byte* from = call.source.data + column * sizeof(T);
        std::byte* to = call.reals.data + column * kSumBytes;
        for (int64_t row = 0; row < call.rows; ++row, from += call.source.pitch, to += call.reals.pitch) {
          Isa::store_first(to, decoder(from), bytes);
        }
      }
    });
  }

  static void combine(const CombineCall& shared_call) {
    const CombineCall call = shared_call;
    const auto each = [&](auto operation) QPORT_INLINE_LAMBDA {
      for (int64_t i = 0; i < call.count; i += Isa::kLanes) {
        store(call.result + i, operation(load<Floats>(call.first + i), load<Floats>(call.second + i)));
      }
    };
    switch (call.combination) {
      case Combination::Add: return each([](Floats a, Floats b) { return a + b; });
      case Combination::Sub: return each([](Floats a, Floats b) { return a - b; });
      case Combination::Mul: return each([](Floats a, Floats b) { return a * b; });
      case Combination::Div: return each([](Floats a, Floats b) { return a / b; });
      case Combination::Max: return each([](Floats a, Floats b) { return unless_nan(b, at_least(a, b)); });
      case Combination::Min: return each([](Floats a, Floats b) { return unless_nan(b, at_most(a, b)); });
      case Combination::PRelu: return each([](Floats a, Floats b) { return a < 0.0F ? a * b : a; });
      case Combination::Interpolate:
        return each([&](Floats a, Floats b) { return a + (b - a) * call.weight; });
    }
  }

  static void combine_fixed_point(const FixedPointCall& shared_call) {
    const FixedPointCall call = shared_call;
    const Rescaler<Isa> first(Ints{} + call.first.mantissa, Ints{} + call.first.exponent);
    const Rescaler<Isa> second(Ints{} + call.second.mantissa, Ints{} + call.second.exponent);
    const auto headroom = static_cast<float>(call.headroom);
    for (int64_t i = 0; i < call.count; i += Isa::kLanes) {
      const Floats a = load<Floats>(call.first.codes + i);
      const Floats b = load<Floats>(call.second.codes + i);
      const auto left = bits_as<Unsigned>(first(Isa::round(a * headroom)));
      const auto right = bits_as<Unsigned>(second(Isa::round(b * headroom)));
      if (call.combination == Combination::Mul) {
        store(call.result + i, bits_as<Unsigned>(Isa::round(a)) * bits_as<Unsigned>(Isa::round(b)));
      } else {
        store(call.result + i, call.combination == Combination::Add ? left + right : left - right);
      }
    }
  }

  static void look_up(const float* table, float* values, int64_t count) {
    int64_t i = 0;
    if constexpr (requires { Isa::gather(table, Ints{}); }) {
      for (; i + Isa::kLanes <= count; i += Isa::kLanes)
        store(values + i, Isa::gather(table, Isa::round(load<Floats>(values + i))));
    }
    for (; i < count; ++i) values[i] = table[static_cast<int32_t>(values[i])];
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Unsigned = Vector<Isa, uint32_t>;

  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
  QPORT_INLINE static Floats unless_nan(Floats b, Floats result) { return b == b ? result : b; }

  // Element i of the pixels is element i / 3 of plane i % 3.
  template <class T, size_t... kLane>
  static void interleave_as(const InterleaveCall call, std::index_sequence<kLane...> /*lanes*/) {
    constexpr size_t kCount = sizeof...(kLane);
    using V = typename VectorOf<T, kCount * sizeof(T)>::Type;
    const auto plane = [&](int64_t index, int64_t at) {
      return call.planes.data + index * call.planes.pitch + at * sizeof(T);
    };
    std::byte* to = call.pixels;
    int64_t at = 0;
    for (; at + int64_t{kCount} <= call.count; at += kCount) {
      const V planes[] = {load<V>(plane(0, at)), load<V>(plane(1, at)), load<V>(plane(2, at))};
      const auto store_from = [&]<size_t kFirst>(std::index_sequence<kFirst>) QPORT_INLINE_LAMBDA {
        const V two = __builtin_shufflevector(planes[0], planes[1],
                                              ((kFirst + kLane) / 3 + (kFirst + kLane) % 3 % 2 * kCount)...);
        store(to,
              __builtin_shufflevector(
                  two, planes[2], ((kFirst + kLane) % 3 == 2 ? (kFirst + kLane) / 3 + kCount : kLane)...));
        to += sizeof(V);
      };
      store_from(std::index_sequence<0>{});
      store_from(std::index_sequence<kCount>{});
      store_from(std::index_sequence<2 * kCount>{});
    }
    for (int64_t i = 3 * at; i < 3 * call.count; ++i, to += sizeof(T))
      store(to, load<T>(plane(i % 3, i / 3)));
  }

  template <class T>
  QPORT_INLINE static void stage_codes(const StageCall& call) {
    if (call.to == Storage::F32) {
      return stage_with<T>(call, [](const T* from) { return to_floats<Isa>(Isa::widen(from)); });
    }
    if (call.to == Storage::S32) return stage_with<T>(call, [](const T* from) { return Isa::widen(from); });
    if constexpr (sizeof(T) == 1) {
      if (call.to == Storage::S16)
        return stage_with<T>(call, [](const T* from) { return Isa::widen_to_words(from); });
      stage_with<T>(call, [](const T* from) { return load<Vector<Isa, uint8_t>>(from) ^ 0x80; });
    }
  }

  template <class T, class Convert>
  QPORT_INLINE static void stage_with(const StageCall call, Convert convert) {
    using V = std::invoke_result_t<Convert, const T*>;
    constexpr int64_t kCount = sizeof(V) / sizeof(V{}[0]);
    for (int64_t row = 0; row < call.rows; ++row) {
      const auto* from = reinterpret_cast<const T*>(call.source.data + row * call.source.pitch);
      std::byte* to = call.staged.data + row * call.staged.pitch;
      for (int64_t i = 0; i < call.columns; i += kCount, to += sizeof(V)) store(to, convert(from + i));
    }
  }
};

}  // namespace qport::kernels
