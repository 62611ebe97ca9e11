#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

constexpr int kDeepestPattern = 6;

// Exporters print constants such as 1/6 with as few as five digits.
bool is_near(double value, double expected) {
  constexpr double kTolerance = 3e-5;
  return std::abs(value - expected) <= kTolerance * std::abs(expected);
}

// The tensor as a scalar function of the one before it.
std::optional<Affine> scalar_step(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = build.producer(id);
  const std::optional<Affine> step = node ? as_affine(build, *node) : std::nullopt;
  return step && !step->axis ? step : std::nullopt;
}

// Follows scalar steps back for as long as nothing else reads their results.
Affine trace_back(const Rewriter& build, Affine affine) {
  for (int depth = 0; depth < kDeepestPattern && build.readers(affine.x) == 1; ++depth) {
    const std::optional<Affine> step = scalar_step(build, affine.x);
    if (!step) break;
    affine = *compose(affine, *step);
  }
  return affine;
}

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> product(const Cubic& a, const Cubic& b) {
  Cubic result = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

Cubic scaled(Cubic cubic, double scale, double shift) {
  for (double& coefficient : cubic) coefficient *= scale;
  cubic[0] += shift;
  return cubic;
}

std::optional<Cubic> as_cubic(const Rewriter& build, TensorId id, TensorId x, int depth = 0) {
  if (id == x) return Cubic{0, 1};
  const std::optional<Node> node = build.producer_as<Binary>(id);
  if (!node || depth == kDeepestPattern || !is_float(build.graph(), *node)) return std::nullopt;
  const std::optional<Affine> step = scalar_step(build, id);
  const std::optional<Cubic> first = as_cubic(build, step ? step->x : node->inputs[0], x, depth + 1);
  if (!first) return std::nullopt;
  if (step) return scaled(*first, step->scale(0), step->shift(0));

  if (is_binary(*node, BinaryKind::Pow)) {
    const std::optional<float> exponent = scalar_constant(build, node->inputs[1]);
    const std::optional<Cubic> square = product(*first, *first);
    if (exponent == 2) return square;
    return square && exponent == 3 ? product(*square, *first) : std::nullopt;
  }
  std::optional<Cubic> second = as_cubic(build, node->inputs[1], x, depth + 1);
  if (second && is_binary(*node, BinaryKind::Mul)) return product(*first, *second);
  if (!second || !is_binary(*node, BinaryKind::Add)) return std::nullopt;
  for (size_t power = 0; power < second->size(); ++power) (*second)[power] += (*first)[power];
  return second;
}

// An activation of the form x * (scale * gate(inner(x)) + shift).
struct GatedForm {
  FunctionKind activation;
  FunctionKind gate;
  Cubic inner;
  double scale = 1;
  double shift = 0;
};

constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr GatedForm kGatedForms[] = {
    {FunctionKind::HardSwish, FunctionKind::HardSigmoid, {0.5, 1.0 / 6}},
    {FunctionKind::Silu, FunctionKind::Sigmoid, {0, 1}},
    {FunctionKind::Gelu, FunctionKind::Erf, {0, 1 / std::numbers::sqrt2}, 0.5, 0.5},
    {FunctionKind::GeluTanh,
     FunctionKind::Tanh,
     {0, kRootOfTwoOverPi, 0, 0.044715 * kRootOfTwoOverPi},
     0.5,
     0.5},
};

// scale * kind(slope * operand + offset) + shift, where the hard sigmoid is a clamp to [0, 1].
struct Gate {
  FunctionKind kind;
  Affine inner;
  double scale;
  double shift;
};

// The function that outer.x is the result of.
std::optional<Gate> as_gate(const Rewriter& build, const Affine& outer) {
  const std::optional<Node> node = build.producer_as<Unary>(outer.x);
  if (!node || !is_float(build.graph(), *node)) return std::nullopt;
  const Function function = node->as<Unary>()->function;
  Gate gate{function.kind, {node->inputs[0]}, outer.scale(0), outer.shift(0)};
  if (function.kind == FunctionKind::HardSigmoid) {
    gate.inner.scales = {function.slope};
    gate.inner.shifts = {function.offset};
  }
  if (const double span = double{function.high} - function.low;
      function.is_clamp() && std::isfinite(span) && span > 0) {
    gate = {FunctionKind::HardSigmoid,
            {node->inputs[0], {}, {1 / span}, {-function.low / span}},
            gate.scale * span,
            gate.shift + gate.scale * function.low};
  }
  return gate;
}

bool is_mish_gate(const Rewriter& build, const Gate& gate, TensorId x) {
  const std::optional<Node> inner = build.producer_as<Unary>(gate.inner.x);
  return gate.kind == FunctionKind::Tanh && gate.shift == 0 && inner && inner->inputs[0] == x &&
         inner->as<Unary>()->function.kind == FunctionKind::Softplus;
}

// A factor that is left over stays a Mul, and meets its inverse or a layer in a later pass.
Replacement as_gated(Rewriter& build, TensorId value, TensorId gating) {
  const Affine linear = trace_back(build, {value});
  const std::optional<Gate> gate = as_gate(build, trace_back(build, {gating}));
  if (!gate || linear.has_shift()) return std::nullopt;
  const auto replaced_by = [&](FunctionKind kind, double usual_scale) {
    return add_affine(build,
                      {build.unary({kind}, linear.x), {}, {linear.scale(0) * gate->scale / usual_scale}});
  };
  if (is_mish_gate(build, *gate, linear.x)) return replaced_by(FunctionKind::Mish, 1);

  const std::optional<Cubic> operand = as_cubic(build, gate->inner.x, linear.x);
  if (!operand) return std::nullopt;
  const Cubic inner = scaled(*operand, gate->inner.scale(0), gate->inner.shift(0));
  for (const GatedForm& form : kGatedForms) {
    if (form.gate == gate->kind && std::ranges::equal(inner, form.inner, is_near) &&
        is_near(gate->shift * form.scale, form.shift * gate->scale)) {
      return replaced_by(form.activation, form.scale);
    }
  }
  return std::nullopt;
}

Replacement add_hard_sigmoid(Rewriter& build, const Affine& inner) {
  return build.unary({.kind = FunctionKind::HardSigmoid,
                      .slope = static_cast<float>(inner.scale(0)),
                      .offset = static_cast<float>(inner.shift(0))},
                     inner.x);
}

// Either clamp(x + 3, 0, 6) / 6 or clamp(x / 6 + 0.5, 0, 1), with any constants.
Replacement as_hard_sigmoid(Rewriter& build, const Node& node) {
  if (const auto* unary = node.as<Unary>(); unary != nullptr && unary->function == Function::clamp(0, 1)) {
    const Affine inner = trace_back(build, {node.inputs[0]});
    return inner.has_scale() && inner.has_shift() ? add_hard_sigmoid(build, inner) : std::nullopt;
  }
  const std::optional<Affine> last = as_affine(build, node);
  if (!last || last->axis) return std::nullopt;
  const Affine outer = trace_back(build, *last);
  const std::optional<Gate> gate = build.readers(outer.x) == 1 ? as_gate(build, outer) : std::nullopt;
  if (!gate || gate->kind != FunctionKind::HardSigmoid || gate->shift != 0 || !is_near(gate->scale, 1)) {
    return std::nullopt;
  }
  const Affine inner = trace_back(build, gate->inner);
  return inner.has_shift() ? add_hard_sigmoid(build, inner) : std::nullopt;
}

// A Max, Min or PRelu of x, whose other operand is a scalar or a multiple of x.
std::optional<Function> as_piecewise(const Rewriter& build, const Node& node, TensorId x, TensorId other) {
  if (const std::optional<float> value = scalar_constant(build, other); value && !std::isnan(*value)) {
    if (is_binary(node, BinaryKind::Max)) return Function::clamp(*value, kInfinity);
    if (is_binary(node, BinaryKind::Min)) return Function::clamp(-kInfinity, *value);
    if (is_binary(node, BinaryKind::PRelu) && x == node.inputs[0]) return Function::leaky(*value);
  }
  const std::optional<Affine> step =
      is_binary(node, BinaryKind::Max) ? scalar_step(build, other) : std::nullopt;
  const bool is_leak = step && step->x == x && !step->has_shift() && step->scale(0) < 1;
  return is_leak ? std::optional(Function::leaky(static_cast<float>(step->scale(0)))) : std::nullopt;
}

}  // namespace

Replacement recognise_functions(Rewriter& build, const Node& node) {
  if (!is_float(build.graph(), node)) return std::nullopt;
  if (const Replacement found = as_hard_sigmoid(build, node)) return found;
  for (size_t index = 0; node.as<Binary>() && index < 2; ++index) {
    const TensorId x = node.inputs[index];
    const TensorId other = node.inputs[1 - index];
    if (build.shape(x) != build.shape(node.output)) continue;
    if (const std::optional<Function> function = as_piecewise(build, node, x, other))
      return build.unary(*function, x);
    if (!is_binary(node, BinaryKind::Mul)) continue;
    if (const Replacement found = as_gated(build, x, other)) return found;
  }
  return std::nullopt;
}

}  // namespace qport::passes
