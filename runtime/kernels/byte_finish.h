// Finishes signed 8-bit results sixteen channels at a time, so that whole registers of codes are limited and
// stored. `Coder` does that part for an instruction set:
//
//   Coder<kBounded>(epilogue, channel)
//   store(to, pitch, Floats[4])    rounds four vectors of steps: the channels of one row, then of the next
#pragma once

#include "runtime/kernels/finish.h"

namespace qport::kernels {

template <class Isa, template <bool kBounded> class Coder>
class ByteFinish {
 public:
  // Leaves other calls, and the last few columns, to the common kernel.
  static void run(const FinishCall& call) {
    const int64_t done = call.columns / kByteBlock * kByteBlock;
    const Blocks kernel = done > 0 ? kernel_for(*call.epilogue, call.residual.data != nullptr) : nullptr;
    if (kernel == nullptr) return Finish<Isa>::run(call);
    kernel(call);
    if (done == call.columns) return;
    FinishCall rest = call;
    rest.first_channel += done;
    rest.sums.data += done * kSumBytes;
    if (rest.residual.data != nullptr) rest.residual.data += done;
    rest.result.data += done;
    rest.columns -= done;
    Finish<Isa>::run(rest);
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  enum class Residual : uint8_t { None, Addend, Factor };
  using Blocks = void (*)(const FinishCall&);
  static constexpr int kVectors = kByteBlock / Isa::kLanes;
  static constexpr int kRows = 4 / kVectors;

  static Blocks kernel_for(const Epilogue& epilogue, bool has_residual) {
    using enum FunctionKind;
    if (epilogue.storage != Storage::S8) return nullptr;
    if (epilogue.bounded) return merged<Ints, true>;
    if (epilogue.form == Epilogue::Form::Merged) return epilogue.float_sums ? merged<Floats> : merged<Ints>;
    if (epilogue.form != Epilogue::Form::Real) return nullptr;
    if (has_residual) return kernel_with_residual(epilogue);
    switch (epilogue.activation.kind) {
      case HardSwish: return epilogue.float_sums ? real<Floats, HardSwish> : real<Ints, HardSwish>;
      case Sigmoid: return epilogue.float_sums ? real<Floats, Sigmoid> : real<Ints, Sigmoid>;
      case Silu: return epilogue.float_sums ? real<Floats, Silu> : real<Ints, Silu>;
      case Gelu: return epilogue.float_sums ? nullptr : real<Ints, Gelu>;
      default: return nullptr;
    }
  }

  static Blocks kernel_with_residual(const Epilogue& epilogue) {
    using enum FunctionKind;
    const FunctionKind kind = epilogue.activation.kind;
    if (epilogue.residual_multiplies)
      return epilogue.float_sums && kind == Identity ? real<Floats, Identity, Residual::Factor> : nullptr;
    if (kind == Identity)
      return epilogue.float_sums ? real<Floats, Identity, Residual::Addend>
                                 : real<Ints, Identity, Residual::Addend>;
    return !epilogue.float_sums && kind == Clamp ? real<Ints, Clamp, Residual::Addend> : nullptr;
  }

  // Stores to_steps(the scaled sums, row, vector) for one block of columns.
  template <class Sums, bool kBounded = false, class ToSteps>
  QPORT_INLINE static void each_row(const FinishCall& call, int64_t column, ToSteps to_steps) {
    const int64_t channel = call.first_channel + column;
    const Coder<kBounded> coder(*call.epilogue, channel);
    Floats scales[kVectors];
    load_block(scales, call.epilogue->scales + channel);
    const std::byte* sums = call.sums.data + column * kSumBytes;
    std::byte* to = call.result.data + column;
    // With a step of 0, a last row is done in place of the next one too.
    const auto group = [&](int64_t row, int64_t step) QPORT_INLINE_LAMBDA {
      Floats steps[4];
      QPORT_UNROLL for (int i = 0; i < 4; ++i) {
        const int64_t below = i / kVectors * step;
        const int vector = i % kVectors;
        const Sums sum = load<Sums>(sums + below * call.sums.pitch + vector * sizeof(Sums));
        steps[i] = to_steps(__builtin_convertvector(sum, Floats) * scales[vector], row + below, vector);
      }
      coder.store(to, step * call.result.pitch, steps);
      sums += kRows * call.sums.pitch;
      to += kRows * call.result.pitch;
    };
    int64_t row = 0;
    for (; row + kRows <= call.rows; row += kRows) group(row, 1);
    if (kRows > 1 && row < call.rows) group(row, 0);
  }

  template <class V>
  QPORT_INLINE static void load_block(V (&vectors)[kVectors], const void* from) {
    QPORT_UNROLL for (int v = 0; v < kVectors; ++v) vectors[v] =
        load<V>(static_cast<const std::byte*>(from) + v * sizeof(V));
  }

  template <class Sums, bool kBounded = false>
  static void merged(const FinishCall& shared_call) {
    const FinishCall call = shared_call;  // a copy, which stores cannot alias
    for (int64_t column = 0; column + kByteBlock <= call.columns; column += kByteBlock)
      each_row<Sums, kBounded>(call, column,
                               [](Floats steps, int64_t, int) QPORT_INLINE_LAMBDA { return steps; });
  }

  template <class Sums, FunctionKind kKind, Residual kResidual = Residual::None>
  QPORT_INTERLEAVE static void real(const FinishCall& shared_call) {
    const FinishCall call = shared_call;
    Function activation = call.epilogue->activation;
    activation.kind = kKind;  // known at compile time, which removes the switch from the loop
    for (int64_t column = 0; column + kByteBlock <= call.columns; column += kByteBlock) {
      const int64_t channel = call.first_channel + column;
      Floats inverse_steps[kVectors];
      Floats residual_steps[kVectors];
      Ints residual_zeros[kVectors];
      load_block(inverse_steps, call.epilogue->inverse_steps + channel);
      if constexpr (kResidual != Residual::None) {
        load_block(residual_steps, call.epilogue->residual.steps + channel);
        load_block(residual_zeros, call.epilogue->residual.zero_points + channel);
      }
      each_row<Sums>(call, column, [&](Floats value, int64_t row, int vector) QPORT_INLINE_LAMBDA {
        if constexpr (kResidual != Residual::None) {
          const std::byte* from = call.residual.data + row * call.residual.pitch + column;
          const Ints codes = Isa::widen(reinterpret_cast<const int8_t*>(from) + vector * Isa::kLanes);
          const Floats other = residual_steps[vector] * to_floats<Isa>(codes - residual_zeros[vector]);
          value = kResidual == Residual::Factor ? value * other : value + other;
        }
        return activate(activation, value) * inverse_steps[vector];
      });
    }
  }
};

}  // namespace qport::kernels
