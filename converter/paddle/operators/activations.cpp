// Functions of one tensor.
#include <array>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

// Shape arithmetic also clips and squares integers.
template <class Lowering>
Results in_floats(Call& call, Lowering&& lower_floats) {
  const TensorId x = call.input();
  const TensorId result = lower_floats(lower::cast(call.build, x, DataType::F32));
  return {lower::cast(call.build, result, call.build.dtype(x))};
}

Results apply(Call& call, Function function) {
  return in_floats(call, [&](TensorId x) { return call.build.unary(function, x); });
}

template <FunctionKind kind>
Results plain(Call& call) {
  return apply(call, {kind});
}

// outer * function(inner * x)
Results scaled(Call& call, float outer, Function function, float inner) {
  const TensorId x = lower::affine(call.build, call.input(), inner, 0);
  return {lower::affine(call.build, call.build.unary(function, x), outer, 0)};
}

Results relu(Call& call) { return apply(call, Function::relu()); }
Results relu6(Call& call) { return apply(call, Function::clamp(0, call.real("threshold", 6))); }

Results bounded_relu(Call& call) {
  return apply(call, Function::clamp(call.real("t_min", 0), call.real("t_max", 24)));
}

Results clip(Call& call) {
  // Paddle writes about the largest float for a limit that was left out.
  constexpr float kUnlimited = 3e38F;
  const float low = call.real("Min min", -kInfinity);
  const float high = call.real("Max max", kInfinity);
  return apply(call,
               Function::clamp(low < -kUnlimited ? -kInfinity : low, high > kUnlimited ? kInfinity : high));
}

Results leaky_relu(Call& call) {
  return apply(call, Function::leaky(call.real("alpha negative_slope", 0.02F)));
}

Results hard_sigmoid(Call& call) {
  return apply(call, {.kind = FunctionKind::HardSigmoid,
                      .slope = call.real("slope", 0.2F),
                      .offset = call.real("offset", 0.5F)});
}

Results hard_swish(Call& call) {
  const float offset = call.real("offset", 3);
  const float threshold = call.real("threshold", 6);
  const float scale = call.real("scale", 6);
  if (offset == 3 && threshold == 6 && scale == 6) return apply(call, {FunctionKind::HardSwish});
  Importer& build = call.build;
  const TensorId x = call.input();
  const TensorId gate = build.unary(Function::clamp(0, threshold), lower::affine(build, x, 1, offset));
  return {lower::affine(build, build.binary(BinaryKind::Mul, x, gate), 1 / scale, 0)};
}

Results swish(Call& call) {
  const float beta = call.real("beta", 1);
  require(beta != 0, "a 'beta' of 0 is not supported");
  return scaled(call, 1 / beta, {FunctionKind::Silu}, beta);
}

// Above its threshold, Paddle's softplus is the identity. From this one on, so is the exact function in F32.
void require_exact_softplus(Call& call) {
  constexpr float kExactFrom = 15;
  const float threshold = call.real("threshold lambda", kExactFrom);
  require(threshold >= kExactFrom, "a 'threshold' of {} is not supported; it must be {} or more", threshold,
          kExactFrom);
}

Results softplus(Call& call) {
  require_exact_softplus(call);
  const float beta = call.real("beta", 1);
  return scaled(call, 1 / beta, {FunctionKind::Softplus}, beta);
}

Results mish(Call& call) {
  require_exact_softplus(call);
  return apply(call, {FunctionKind::Mish});
}

Results elu(Call& call) { return apply(call, {.kind = FunctionKind::Elu, .slope = call.real("alpha", 1)}); }

Results selu(Call& call) {
  const Function elu{.kind = FunctionKind::Elu, .slope = call.real("alpha", 1.6732632F)};
  return scaled(call, call.real("scale", 1.050701F), elu, 1);
}

Results celu(Call& call) {
  const float alpha = call.real("alpha", 1);
  require(alpha > 0, "an 'alpha' of {} is not supported; it must be positive", alpha);
  return scaled(call, alpha, {FunctionKind::Elu}, 1 / alpha);
}

Results log_sigmoid(Call& call) { return scaled(call, -1, {FunctionKind::Softplus}, -1); }

Results gelu(Call& call) {
  return apply(call, {call.flag("approximate") ? FunctionKind::GeluTanh : FunctionKind::Gelu});
}

Results reciprocal_root(Call& call) {
  const TensorId root = call.build.unary({FunctionKind::Sqrt}, call.input());
  return {call.build.unary({FunctionKind::Reciprocal}, root)};
}

Results square(Call& call) {
  const TensorId x = call.input();
  return {call.build.binary(BinaryKind::Mul, x, x)};
}

Results power(Call& call) {
  const TensorId exponent = call.build.scalar(call.real("FactorTensor factor y", 1));
  return in_floats(call, [&](TensorId x) { return call.build.binary(BinaryKind::Pow, x, exponent); });
}

Results prelu(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input();
  TensorId slopes = call.input("Alpha");
  const std::string mode = call.word("mode", "all");
  if (mode == "all") {
    slopes = build.reshape(slopes, {});
  } else if (mode == "channel") {
    slopes = build.reshape(slopes, {Reshape::kRemaining});
    slopes = lower::along_axis(build, slopes, call.channels_last() ? -1 : 1, build.rank(x));
  } else {
    require(mode == "element" && build.rank(x) > 0, "the mode '{}' is not supported", mode);
    Shape one_sample = build.shape(x);
    one_sample.front() = 1;
    slopes = build.reshape(slopes, one_sample);
  }
  return {build.binary(BinaryKind::PRelu, x, slopes)};
}

template <bool logarithm>
Results softmax(Call& call) {
  const TensorId x = call.input();
  return {call.build.add(Softmax{call.axis_of(x, "axis", -1), logarithm}, {x})};
}

Results dropout(Call& call) {
  if (call.word("dropout_implementation mode") == "upscale_in_train") return {call.input()};
  return {lower::affine(call.build, call.input(), 1 - call.real("dropout_prob p", 0.5F), 0)};
}

constexpr auto kActivationRules = std::to_array<OperatorRule>({
    {"abs", "X", plain<FunctionKind::Abs>},
    {"brelu", "X", bounded_relu, "hardtanh"},
    {"ceil", "X", plain<FunctionKind::Ceil>},
    {"celu", "X", celu},
    {"clip", "X Min Max", clip},
    {"cos", "X", plain<FunctionKind::Cos>},
    {"dropout", "X Seed p", dropout},
    {"elu", "X", elu},
    {"erf", "X", plain<FunctionKind::Erf>},
    {"exp", "X", plain<FunctionKind::Exp>},
    {"floor", "X", plain<FunctionKind::Floor>},
    {"gelu", "X", gelu},
    {"hard_sigmoid", "X", hard_sigmoid, "hardsigmoid"},
    {"hard_swish", "X", hard_swish, "hardswish"},
    {"leaky_relu", "X", leaky_relu},
    {"log", "X", plain<FunctionKind::Log>},
    {"log_softmax", "X", softmax<true>},
    {"logsigmoid", "X", log_sigmoid},
    {"mish", "X", mish},
    {"pow", "X FactorTensor", power},
    {"prelu", "X Alpha", prelu},
    {"reciprocal", "X", plain<FunctionKind::Reciprocal>},
    {"relu", "X", relu},
    {"relu6", "X", relu6},
    {"rsqrt", "X", reciprocal_root},
    {"selu", "X", selu},
    {"sigmoid", "X", plain<FunctionKind::Sigmoid>},
    {"sign", "X", plain<FunctionKind::Sign>},
    {"silu swish", "X", swish},
    {"sin", "X", plain<FunctionKind::Sin>},
    {"softmax", "X", softmax<false>},
    {"softplus", "X", softplus},
    {"sqrt", "X", plain<FunctionKind::Sqrt>},
    {"square", "X", square},
    {"tanh", "X", plain<FunctionKind::Tanh>},
});

}  // namespace

std::span<const OperatorRule> activation_rules() { return kActivationRules; }

}  // namespace qport::paddle
