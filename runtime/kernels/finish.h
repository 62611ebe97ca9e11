// Turns sums into results, with the same operations in the same order as reference::Requantization.
// One vector of channels is done for all rows at a time, so that its constants stay in registers.
#pragma once

#include "runtime/kernels/vectors.h"

namespace qport::kernels {

template <class Isa>
class Finish {
 public:
  static void run(const FinishCall& call) {
    if (!call.epilogue->exact && call.epilogue->activation.kind == FunctionKind::Silu)
      return inexact_silu(call);
    if (!call.epilogue->exact && call.epilogue->activation.kind == FunctionKind::Gelu)
      return inexact_gelu(call);
    with_element(call.epilogue->storage, [&]<class T>(T) QPORT_INLINE_LAMBDA {
      if constexpr (!std::is_same_v<T, float>) {
        if (call.epilogue->form == Epilogue::Form::FixedPoint) return fixed_point<T>(call);
        if (call.epilogue->form == Epilogue::Form::Divided) return divided<T>(call);
        if (call.epilogue->form == Epilogue::Form::Merged) {
          return call.epilogue->float_sums ? merged<T, Floats>(call) : merged<T, Ints>(call);
        }
      }
      switch (call.epilogue->activation.kind) {
        case FunctionKind::Clamp: return real<T, FunctionKind::Clamp>(call);
        case FunctionKind::HardSwish: return real<T, FunctionKind::HardSwish>(call);
        case FunctionKind::Sigmoid: return real<T, FunctionKind::Sigmoid>(call);
        case FunctionKind::Silu: return real<T, FunctionKind::Silu>(call);
        case FunctionKind::Gelu: return real<T, FunctionKind::Gelu>(call);
        case FunctionKind::GeluTanh: return real<T, FunctionKind::GeluTanh>(call);
        case FunctionKind::Leaky: return real<T, FunctionKind::Leaky>(call);
        default: return real<T, FunctionKind::Identity>(call);
      }
    });
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;

  // round_to_code() for one vector of channels.
  struct Rounder {
    QPORT_INLINE Rounder(const Epilogue& epilogue, int64_t channel)
        : lowest(load<Floats>(epilogue.lowest + channel)),
          highest(load<Floats>(epilogue.highest + channel)) {}

    QPORT_INLINE Floats limited(Floats steps) const {
      steps = steps > lowest ? steps : lowest;
      return steps < highest ? steps : highest;
    }
    // Gives the code less its zero point.
    QPORT_INLINE Ints operator()(Floats steps) const { return Isa::round(limited(steps)); }

    Floats lowest;
    Floats highest;
  };

  // Stores compute(read(sums, row)) for one vector of columns: real values, or codes less their zero point.
  // Rows go four at a time, since one row's long chain of dependent operations leaves the CPU idle.
  // Only `read` may branch, so that the four chains can be interleaved.
  template <class T, class Read, class Compute>
  QPORT_INLINE static void each_row(const FinishCall& call, int64_t column, Read read, Compute compute) {
    constexpr bool kReal = std::is_same_v<T, float>;
    const int64_t count = smaller(call.columns - column, Isa::kLanes);
    const Ints zero_point =
        kReal ? Ints{} : load<Ints>(call.epilogue->zero_points + call.first_channel + column);
    const auto store_row = [&](std::byte* to, auto values) QPORT_INLINE_LAMBDA {
      if constexpr (kReal) {
        Isa::store_first(to, values, count * kSumBytes);
      } else {
        Isa::template store_narrow<T>(to, values + zero_point, count);
      }
    };
    const std::byte* sums = call.sums.data + column * kSumBytes;
    std::byte* to = call.result.data + column * sizeof(T);
    int64_t row = 0;
    for (; row + 4 <= call.rows; row += 4, sums += 4 * call.sums.pitch, to += 4 * call.result.pitch) {
      std::conditional_t<kReal, Floats, Ints> values[4];
      decltype(read(sums, row)) inputs[4];
      QPORT_UNROLL for (int i = 0; i < 4; ++i) inputs[i] = read(sums + i * call.sums.pitch, row + i);
      QPORT_UNROLL for (int i = 0; i < 4; ++i) values[i] = compute(inputs[i]);
      if constexpr (sizeof(T) == 1 && requires { Isa::template store_four<T>(to, 0, values, zero_point); }) {
        if (count == Isa::kLanes) {
          Isa::template store_four<T>(to, call.result.pitch, values, zero_point);
          continue;
        }
      }
      QPORT_UNROLL for (int i = 0; i < 4; ++i) store_row(to + i * call.result.pitch, values[i]);
    }
    for (; row < call.rows; ++row, sums += call.sums.pitch, to += call.result.pitch) {
      store_row(to, compute(read(sums, row)));
    }
  }

  template <class V>
  static constexpr auto kLoad =
      [](const std::byte* sums, int64_t) QPORT_INLINE_LAMBDA { return load<V>(sums); };

  template <class T, class Sums>
  static void merged(const FinishCall& shared_call) {
    const FinishCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Floats scale = load<Floats>(call.epilogue->scales + channel);
      const Rounder round(*call.epilogue, channel);
      each_row<T>(call, column, kLoad<Sums>, [&](Sums sums) QPORT_INLINE_LAMBDA {
        return round(__builtin_convertvector(sums, Floats) * scale);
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
      each_row<T>(call, column, kLoad<Floats>, [&](Floats sums) QPORT_INLINE_LAMBDA {
        const Floats steps = rounder.limited(sums / step);
        return __builtin_convertvector(steps + (steps < 0 ? -almost_half : almost_half), Ints);
      });
    }
  }

  template <class T>
  static void fixed_point(const FinishCall& shared_call) {
    const FinishCall call = shared_call;
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Rescaler<Isa> rescale(load<Ints>(call.epilogue->mantissas + channel),
                                  load<Ints>(call.epilogue->exponents + channel));
      const Rounder round(*call.epilogue, channel);
      each_row<T>(call, column, kLoad<Ints>,
                  [&](Ints sums) QPORT_INLINE_LAMBDA { return round(to_floats<Isa>(rescale(sums))); });
    }
  }

  template <class T, FunctionKind kKind>
  QPORT_INTERLEAVE static void real(const FinishCall& call) {
    activated<T, kKind>(call);
  }

  // Fused multiply-adds nearly halve the work of the exponential.
  QPORT_INTERLEAVE_AND_FUSE static void inexact_silu(const FinishCall& call) {
    activated<float, FunctionKind::Silu>(call);
  }

  QPORT_INTERLEAVE static void inexact_gelu(const FinishCall& call) {
    finish_with<float>(call, [](Floats value) QPORT_INLINE_LAMBDA {
      return gelu(value, [](Floats sum, Floats a, Floats b)
                             QPORT_INLINE_LAMBDA { return Isa::multiply_add(sum, a, b); });
    });
  }

  template <class T, FunctionKind kKind>
  QPORT_INLINE static void activated(const FinishCall& call) {
    Function activation = call.epilogue->activation;
    activation.kind = kKind;  // known at compile time, which removes the switch from the loop
    finish_with<T>(call, [&](Floats value) QPORT_INLINE_LAMBDA { return activate(activation, value); });
  }

  template <class T, class Activation>
  QPORT_INLINE static void finish_with(const FinishCall call, Activation activation) {
    const Epilogue& epilogue = *call.epilogue;
    const bool float_sums = epilogue.float_sums;
    const bool multiplies = epilogue.residual_multiplies;
    for (int64_t column = 0; column < call.columns; column += Isa::kLanes) {
      const int64_t channel = call.first_channel + column;
      const Floats scale = load<Floats>(epilogue.scales + channel);
      const Decoder<Isa, T> residual(epilogue.residual, channel);
      const auto read = [&](const std::byte* sums, int64_t row) QPORT_INLINE_LAMBDA {
        const Floats value = (float_sums ? load<Floats>(sums) : to_floats<Isa>(load<Ints>(sums))) * scale;
        if (call.residual.data == nullptr) return value;
        const Floats other = residual(call.residual.data + row * call.residual.pitch + column * sizeof(T));
        return multiplies ? value * other : value + other;
      };
      if constexpr (std::is_same_v<T, float>) {
        each_row<T>(call, column, read, activation);
      } else {
        const Floats inverse_step = load<Floats>(epilogue.inverse_steps + channel);
        const Rounder round(epilogue, channel);
        each_row<T>(call, column, read, [&](Floats value) QPORT_INLINE_LAMBDA {
          return round(activation(value) * inverse_step);
        });
      }
    }
  }
};

}  // namespace qport::kernels
