// Turns sums into results, with the same operations in the same order as reference::Epilogue.
// One vector of channels is done for all rows at a time, so that its constants stay in registers.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class Finish {
 public:
  static void run(const FinishCall& call) {
    with_element(call.epilogue->storage, [&]<class T>(T) QPORT_INLINE_LAMBDA {
      if constexpr (!std::is_same_v<T, float>) {
        using Bits = std::make_unsigned_t<T>;
        if (call.epilogue->form == Epilogue::Form::FixedPoint) return fixed_point<Bits>(call);
        if (call.epilogue->form == Epilogue::Form::Divided) return divided<Bits>(call);
        if (call.epilogue->form == Epilogue::Form::Merged) {
          return call.epilogue->float_sums ? merged<Bits, true>(call) : merged<Bits, false>(call);
        }
      }
      switch (call.epilogue->activation.kind) {
        case FunctionKind::Clamp: return real<T, FunctionKind::Clamp>(call);
        case FunctionKind::HardSwish: return real<T, FunctionKind::HardSwish>(call);
        case FunctionKind::Sigmoid: return real<T, FunctionKind::Sigmoid>(call);
        case FunctionKind::Silu: return real<T, FunctionKind::Silu>(call);
        case FunctionKind::Leaky: return real<T, FunctionKind::Leaky>(call);
        default: return real<T, FunctionKind::Identity>(call);
      }
    });
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Unsigned = Vector<Isa, uint32_t>;

  // round_to_code() for one vector of channels.
  struct Rounder {
    QPORT_INLINE Rounder(const Epilogue& epilogue, int64_t channel)
        : lowest(load<Floats>(epilogue.lowest + channel)),
          highest(load<Floats>(epilogue.highest + channel)),
          zero_point(load<Ints>(epilogue.zero_points + channel)) {}

    QPORT_INLINE Floats limited(Floats steps) const {
      steps = steps > lowest ? steps : lowest;
      return steps < highest ? steps : highest;
    }
    QPORT_INLINE Ints operator()(Floats steps) const { return Isa::round(limited(steps)) + zero_point; }

    Floats lowest;
    Floats highest;
    Ints zero_point;
  };

  QPORT_INLINE static Floats load_sums(const std::byte* from, bool float_sums) {
    return float_sums ? load<Floats>(from) : to_floats<Isa>(load<Ints>(from));
  }

  // Stores compute(sums, row) for one vector of columns.
  template <class T, class Compute>
  QPORT_INLINE static void each_row(const FinishCall& call, int64_t column, Compute compute) {
    const int64_t count = smaller(call.columns - column, Isa::kLanes);
    const std::byte* sums = call.sums.data + column * kSumBytes;
    std::byte* to = call.result.data + column * sizeof(T);
    for (int64_t row = 0; row < call.rows; ++row, sums += call.sums.pitch, to += call.result.pitch) {
      if constexpr (std::is_same_v<T, float>) {
        Isa::store_first(to, compute(sums, row), count * kSumBytes);
      } else {
        Isa::template store_narrow<T>(to, compute(sums, row), count);
      }
    }
  }

  template <class T, bool kFloatSums>
  static void merged(const FinishCall& shared_call) {
    const FinishCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Floats scale = load<Floats>(call.epilogue->scales + channel);
      const Rounder round(*call.epilogue, channel);
      each_row<T>(call, column, [&](const std::byte* sums, int64_t) QPORT_INLINE_LAMBDA {
        return round(load_sums(sums, kFloatSums) * scale);
      });
    }
  }

  template <class T>
  static void divided(const FinishCall& shared_call) {
    // With a whole half, the float just below 0.5 would round up.
    const Floats almost_half = splat<Floats>(0.49999997F);
    const FinishCall call = shared_call;
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Floats step = load<Floats>(call.epilogue->scales + channel);
      const Rounder rounder(*call.epilogue, channel);
      each_row<T>(call, column, [&](const std::byte* sums, int64_t) QPORT_INLINE_LAMBDA {
        const Floats steps = rounder.limited(load<Floats>(sums) / step);
        return __builtin_convertvector(steps + (steps < 0 ? -almost_half : almost_half), Ints) +
               rounder.zero_point;
      });
    }
  }

  template <class T>
  static void fixed_point(const FinishCall& shared_call) {
    const FinishCall call = shared_call;
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Ints mantissa = load<Ints>(call.epilogue->mantissas + channel);
      const Ints exponent = load<Ints>(call.epilogue->exponents + channel);
      const Ints left = at_least(exponent, Ints{});
      const Ints right = left - exponent;
      const Ints largest = INT32_MAX >> left;
      const Ints fraction = INT32_MAX >> (31 - right);
      const Rounder round(*call.epilogue, channel);
      each_row<T>(call, column, [&](const std::byte* sums, int64_t) QPORT_INLINE_LAMBDA {
        // A sum that the left shift would overflow saturates the result either way.
        const Ints sum = at_most(at_least(load<Ints>(sums), ~largest), largest);
        const Ints high = Isa::high_product(bits_as<Ints>(bits_as<Unsigned>(sum) << left), mantissa);
        // A comparison gives -1 where it holds.
        const Ints half = (fraction >> 1) - (high < 0);
        return round(to_floats<Isa>((high >> right) - ((high & fraction) > half)));
      });
    }
  }

  template <class T, FunctionKind kKind>
  static void real(const FinishCall& shared_call) {
    const FinishCall call = shared_call;
    const Epilogue& epilogue = *call.epilogue;
    const bool float_sums = epilogue.float_sums;
    Function activation = epilogue.activation;
    activation.kind = kKind;  // known at compile time, which removes the switch from the loop
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Floats scale = load<Floats>(epilogue.scales + channel);
      const Decoder<Isa, T> residual(epilogue.residual, channel);
      const auto value = [&](const std::byte* sums, int64_t row) QPORT_INLINE_LAMBDA {
        Floats y = load_sums(sums, float_sums) * scale;
        if (call.residual.data != nullptr) {
          y += residual(call.residual.data + row * call.residual.pitch + column * sizeof(T));
        }
        return activate(activation, y);
      };
      if constexpr (std::is_same_v<T, float>) {
        each_row<T>(call, column, value);
      } else {
        const Floats inverse_step = load<Floats>(epilogue.inverse_steps + channel);
        const Rounder round(epilogue, channel);
        each_row<T>(call, column, [&](const std::byte* sums, int64_t row) QPORT_INLINE_LAMBDA {
          return round(value(sums, row) * inverse_step);
        });
      }
    }
  }
};

}  // namespace qport::kernels
