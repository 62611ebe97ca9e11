// Functions of one value. They stand alone as the Unary operator, and some also end a layer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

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

// Of real values. It always holds zero.
struct Range {
  float low = 0;
  float high = 0;

  static constexpr Range unbounded() { return {-kInfinity, kInfinity}; }
  static Range around(float a, float b) { return {std::min({a, b, 0.0F}), std::max({a, b, 0.0F})}; }
  float width() const { return high - low; }
  Range joined(Range other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  Range cut_to(Range other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
  Range times(float factor) const { return {low * factor, high * factor}; }
};

enum class FunctionUse : uint8_t {
  Activation,  // it may also end a layer
  Table,       // on codes it is looked up
  FloatOnly,   // poles, steps or an unbounded slope would lose too much in a table
};

// A row of the table in function.cpp.
struct FunctionFacts {
  std::string_view name;
  FunctionUse use;
  Range domain;  // outside it, the result is within a small part of an 8-bit step of that at its ends
  Range image;   // every result lies in it
  float slope;   // its typical size, where the function responds to its input
};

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
  FunctionFacts facts() const;
  bool is_activation() const { return facts().use == FunctionUse::Activation; }
  bool suits_integers() const { return facts().use != FunctionUse::FloatOnly; }
  bool operator==(const Function&) const = default;
};

inline std::string_view function_name(FunctionKind kind) { return Function{kind}.facts().name; }

}  // namespace qport
