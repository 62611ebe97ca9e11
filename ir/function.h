// Functions of one value. They stand alone as the Unary operator, and some also end a layer.
#pragma once

#include <cstdint>
#include <limits>

namespace qport {

enum class FunctionKind : uint8_t {
  Identity,
  Clamp,      // to [low, high]
  HardSwish,  // x * clamp(x + 3, 0, 6) / 6
  Sigmoid,
  Silu,
  Leaky,        // slope * x below zero
  HardSigmoid,  // clamp(slope * x + offset, 0, 1)
  Elu,          // slope * (exp(x) - 1) below zero
  Gelu,
  GeluTanh,
  Mish,
  Softplus,
  Tanh,
  Abs,
  Neg,
  Exp,
  Log,
  Sqrt,
  Reciprocal,
  Erf,
  Floor,
  Ceil,
  Round,  // ties to even
  Sign,
  Sin,
  Cos,
};

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Function {
  FunctionKind kind = FunctionKind::Identity;
  float low = -kInfinity;
  float high = kInfinity;
  float slope = 1;
  float offset = 0;

  static constexpr Function clamp(float low, float high) { return {FunctionKind::Clamp, low, high}; }
  static constexpr Function relu() { return clamp(0, kInfinity); }
  static constexpr Function relu6() { return clamp(0, 6); }
  static constexpr Function leaky(float slope) { return {.kind = FunctionKind::Leaky, .slope = slope}; }

  bool is_identity() const { return kind == FunctionKind::Identity; }
  // The identity counts: it is a clamp with infinite limits.
  bool is_clamp() const { return is_identity() || kind == FunctionKind::Clamp; }
  // Whether it may be a layer's activation.
  bool is_activation() const { return kind <= FunctionKind::Leaky; }
  bool operator==(const Function&) const = default;
};

}  // namespace qport
