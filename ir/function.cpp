#include "ir/function.h"

#include <stdexcept>

namespace qport {

FunctionFacts Function::facts() const {
  using enum FunctionKind;
  using enum FunctionUse;
  constexpr Range kAll = Range::unbounded();
  constexpr Range kPositive = {0, kInfinity};
  constexpr Range kSwish = {-0.375F, kInfinity};  // hard-swish's least value; its smooth relatives stay above
  const Range ramp = slope == 0 ? kAll : Range::around(-offset / slope, (1 - offset) / slope);
  switch (kind) {
    case Identity: return {"Identity", Activation, kAll, kAll, 1};
    case Clamp: return {"Clamp", Activation, Range::around(low, high), Range::around(low, high), 1};
    case HardSwish: return {"HardSwish", Activation, {-3, kInfinity}, kSwish, 1};
    case Sigmoid: return {"Sigmoid", Activation, {-12, 12}, {0, 1}, 0.25F};
    case Silu: return {"Silu", Activation, {-8, kInfinity}, kSwish, 1};
    case Leaky: return {"Leaky", Activation, kAll, kAll, 1};
    case HardSigmoid: return {"HardSigmoid", Table, ramp, {0, 1}, slope};
    case Elu: return {"Elu", Table, kAll, kAll, 1};
    case Gelu: return {"Gelu", Activation, {-4, kInfinity}, kSwish, 1};
    case GeluTanh: return {"GeluTanh", Activation, {-4, kInfinity}, kSwish, 1};
    case Mish: return {"Mish", Table, {-8, kInfinity}, kSwish, 1};
    case Softplus: return {"Softplus", Table, kAll, kPositive, 1};
    case Tanh: return {"Tanh", Table, {-6, 6}, {-1, 1}, 1};
    case Abs: return {"Abs", Table, kAll, kPositive, 1};
    case Neg: return {"Neg", Table, kAll, kAll, 1};
    case Exp: return {"Exp", FloatOnly, kAll, kPositive, kInfinity};
    case Log: return {"Log", FloatOnly, kAll, kAll, kInfinity};
    case Sqrt: return {"Sqrt", FloatOnly, kAll, kPositive, kInfinity};
    case Reciprocal: return {"Reciprocal", FloatOnly, kAll, kAll, kInfinity};
    case Erf: return {"Erf", Table, kAll, {-1, 1}, 1};
    case Floor: return {"Floor", FloatOnly, kAll, kAll, kInfinity};
    case Ceil: return {"Ceil", FloatOnly, kAll, kAll, kInfinity};
    case Round: return {"Round", FloatOnly, kAll, kAll, kInfinity};
    case Sign: return {"Sign", FloatOnly, kAll, {-1, 1}, kInfinity};
    case Sin: return {"Sin", FloatOnly, kAll, {-1, 1}, 1};
    case Cos: return {"Cos", FloatOnly, kAll, {-1, 1}, 1};
  }
  throw std::logic_error("a function has no row in the table");
}

}  // namespace qport
