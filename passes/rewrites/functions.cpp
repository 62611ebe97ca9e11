#include <algorithm>
#include <array>
#include <numbers>

#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"

// No formula has two operands that both append nodes, since C++ would leave their order to the compiler.
namespace qport::rewrites {
namespace {

using enum FunctionKind;

constexpr Function kNegativePart = Function::clamp(-kInfinity, 0);
constexpr Function kUnitClamp = Function::clamp(0, 1);

Array scaled(Array values, float factor, float offset) {
  for (float& value : values.mutable_values<float>()) value = value * factor + offset;
  return values;
}

// A gate's slope and offset go into the layer before it, whose integer range then covers just 0 to 1.
Replacement fold_hard_sigmoid(Rewriter& build, TensorId x, const Function& function) {
  std::optional<Node> layer = build.producer(x);
  if (!layer || !is_layer(layer->op) || layer->has_residual() || build.readers(x) != 1) return std::nullopt;
  const std::optional<Array> filter = build.value(layer->inputs[kFilter]);
  const std::optional<Array> bias = build.value(layer->inputs[kBias]);
  if (!filter || !bias || !activation_of(layer->op)->is_identity()) return std::nullopt;
  if (build.type(layer->inputs[kSource]).quantized()) return std::nullopt;

  *activation_of(layer->op) = kUnitClamp;
  build.set_name(layer->name);
  return build.layer(layer->op, layer->inputs[kSource], scaled(*filter, function.slope, 0),
                     scaled(*bias, function.slope, function.offset));
}

Term hard_sigmoid(Term x, float slope, float offset) {
  const Term sloped = x * slope;
  return sloped.combine(BinaryKind::Add, x.constant(offset), kUnitClamp);
}

Term elu(Term x, float slope) {
  const Term below = (x.apply(kNegativePart).apply(Exp) + -1.0F) * slope;
  return x.apply(Function::relu()) + below;
}

// In the form that cannot overflow.
Term softplus(Term x) {
  const Term bend = ((x.apply(Abs) * -1.0F).apply(Exp) + 1.0F).apply(Log);
  return x.apply(Function::relu()) + bend;
}

Term gelu_tanh(Term x) {
  constexpr float kCubic = 0.044715F;
  constexpr auto kGain = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * (x * (x * x * (kGain * kCubic) + kGain)).apply(Sigmoid);
}

// erfc(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
Term error_tail(Term x) {
  constexpr float kStretch = 0.3275911F;
  constexpr std::array kCoefficients = {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F,
                                        0.254829592F};
  const Term t = (x * kStretch + 1.0F).apply(Reciprocal);
  Term series = t * kCoefficients[0];
  for (size_t i = 1; i < kCoefficients.size(); ++i) series = (series + kCoefficients[i]) * t;
  return series * (x * x * -1.0F).apply(Exp);
}

Term erf(Term x) {
  const Term magnitude = error_tail(x.apply(Abs)) * -1.0F + 1.0F;
  return x.apply(Sign) * magnitude;
}

Term gelu(Term x) {
  const Term size = x.apply(Abs);
  const Term shortfall = size * error_tail(size * (1 / std::numbers::sqrt2_v<float>)) * 0.5F;
  return x.apply(Function::relu()) - shortfall;
}

Term sign(Term x) {
  const Term zero = x.constant(0);
  const Term positive = zero.indicator(BinaryKind::Less, x);
  return positive - x.indicator(BinaryKind::Less, zero);
}

Term round_to_even(Term x) {
  const Term half = x.constant(0.5F);
  const Term below = x.apply(Floor);
  const Term fraction = x - below;
  const Term odd = below - (below * half).apply(Floor) * 2.0F;
  const Term nearest = below + half.indicator(BinaryKind::Less, fraction);
  return nearest + odd * fraction.indicator(BinaryKind::Equal, half);
}

std::optional<Term> spell_out(const Function& function, Term x) {
  switch (function.kind) {
    case Silu: return x * x.apply(Sigmoid);
    case Leaky: return x.combine(BinaryKind::PRelu, x.constant(function.slope));
    case HardSigmoid: return hard_sigmoid(x, function.slope, function.offset);
    case HardSwish: return x * hard_sigmoid(x, 1.0F / 6, 0.5F);
    case Elu: return elu(x, function.slope);
    case Softplus: return softplus(x);
    case Mish: return x * x.apply(Softplus).apply(Tanh);
    case Gelu: return gelu(x);
    case GeluTanh: return gelu_tanh(x);
    case Erf: return erf(x);
    case Reciprocal: return x.constant(1) / x;
    case Ceil: return x.apply(Neg).apply(Floor).apply(Neg);
    case Round: return round_to_even(x);
    case Sign: return sign(x);
    case Cos: return (x + std::numbers::pi_v<float> / 2).apply(Sin);
    default: return std::nullopt;
  }
}

}  // namespace

Rule expand_functions(std::vector<FunctionKind> lacking) {
  return [lacking = std::move(lacking)](Rewriter& build, const Node& node) -> Replacement {
    const auto* unary = node.as<Unary>();
    if (!unary || std::ranges::count(lacking, unary->function.kind) == 0) return std::nullopt;
    if (build.type(node.output).dtype != DataType::F32) return std::nullopt;
    if (unary->function.kind == HardSigmoid) {
      if (const Replacement folded = fold_hard_sigmoid(build, node.inputs[0], unary->function)) return folded;
    }
    const std::optional<Term> result = spell_out(unary->function, {build, node.inputs[0]});
    return result ? Replacement(result->id()) : std::nullopt;
  };
}

}  // namespace qport::rewrites
