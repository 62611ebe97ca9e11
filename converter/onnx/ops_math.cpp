// Elementwise arithmetic, activations, logic and reductions.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

bool is_integer(OnnxNode& node) { return node.build.dtype(node.input()) != DataType::F32; }

template <FunctionKind kKind>
TensorId unary(OnnxNode& node) {
  Importer& build = node.build;
  const TensorId result = build.unary({kKind}, lower::cast(build, node.input(), DataType::F32));
  return lower::cast(build, result, build.dtype(node.input()));
}

// These two stay in integers, where sizes and sentinels are too large for a float to hold.
TensorId negate(OnnxNode& node) {
  return is_integer(node) ? lower::affine(node.build, node.input(), -1, 0) : unary<FunctionKind::Neg>(node);
}

TensorId absolute(OnnxNode& node) {
  if (!is_integer(node)) return unary<FunctionKind::Abs>(node);
  return node.build.binary(BinaryKind::Max, node.input(), negate(node));
}

TensorId relu(OnnxNode& node) {
  Importer& build = node.build;
  if (!is_integer(node)) return build.unary(Function::relu(), node.input());
  return build.binary(BinaryKind::Max, node.input(),
                      lower::cast(build, build.scalar(0), build.dtype(node.input())));
}

TensorId clip(OnnxNode& node) {
  Importer& build = node.build;
  const lower::OptionalId low = node.optional_input(1);
  const lower::OptionalId high = node.optional_input(2);
  if (is_integer(node) || (low && !build.value(*low)) || (high && !build.value(*high))) {
    const TensorId raised = low ? build.binary(BinaryKind::Max, node.input(), *low) : node.input();
    return high ? build.binary(BinaryKind::Min, raised, *high) : raised;
  }
  // Exporters write the largest float for "no limit".
  const auto limit = [](std::optional<float> given, float none) {
    return given && std::abs(*given) != std::numeric_limits<float>::max() ? *given : none;
  };
  const float highest = limit(node.real_from(2, "max"), kInfinity);
  const float lowest = std::min(limit(node.real_from(1, "min"), -kInfinity), highest);
  return build.unary(Function::clamp(lowest, highest), node.input());
}

TensorId leaky_relu(OnnxNode& node) {
  return node.build.unary(Function::leaky(node.real("alpha", 0.01F)), node.input());
}

TensorId hard_sigmoid(OnnxNode& node) {
  const Function function{.kind = FunctionKind::HardSigmoid,
                          .slope = node.real("alpha", 0.2F),
                          .offset = node.real("beta", 0.5F)};
  return node.build.unary(function, node.input());
}

TensorId elu_of(Importer& build, TensorId x, float alpha) {
  return build.unary({.kind = FunctionKind::Elu, .slope = alpha}, x);
}

TensorId elu(OnnxNode& node) { return elu_of(node.build, node.input(), node.real("alpha", 1)); }

TensorId selu(OnnxNode& node) {
  const TensorId unscaled = elu_of(node.build, node.input(), node.real("alpha", 1.67326319F));
  return lower::affine(node.build, unscaled, node.real("gamma", 1.05070102F), 0);
}

TensorId celu(OnnxNode& node) {
  const float alpha = node.real("alpha", 1);
  require(alpha > 0, "alpha={} is not supported; it must be positive", alpha);
  const TensorId scaled = lower::affine(node.build, node.input(), 1 / alpha, 0);
  return lower::affine(node.build, elu_of(node.build, scaled, 1), alpha, 0);
}

TensorId gelu(OnnxNode& node) {
  const auto kind = node.choice<FunctionKind>(
      "approximate", {{"none", FunctionKind::Gelu}, {"tanh", FunctionKind::GeluTanh}});
  return node.build.unary({kind}, node.input());
}

TensorId swish(OnnxNode& node) {
  Importer& build = node.build;
  const TensorId scaled = lower::affine(build, node.input(), node.real("alpha", 1), 0);
  return build.binary(BinaryKind::Mul, node.input(), build.unary({FunctionKind::Sigmoid}, scaled));
}

TensorId softsign(OnnxNode& node) {
  return node.build.binary(BinaryKind::Div, node.input(), lower::affine(node.build, absolute(node), 1, 1));
}

// Operand types differ in Pow, and where narrow integers are held as F32.
TensorId combine(Importer& build, BinaryKind kind, TensorId a, TensorId b) {
  if (build.dtype(a) == build.dtype(b)) return build.binary(kind, a, b);
  const bool any_real = build.dtype(a) == DataType::F32 || build.dtype(b) == DataType::F32;
  const DataType common = any_real ? DataType::F32 : DataType::I64;
  const TensorId first = lower::cast(build, a, common);
  return build.binary(kind, first, lower::cast(build, b, common));
}

template <BinaryKind kKind>
TensorId binary(OnnxNode& node) {
  return combine(node.build, kKind, node.input(0), node.input(1));
}

template <BinaryKind kKind>
TensorId mirrored(OnnxNode& node) {
  return combine(node.build, kKind, node.input(1), node.input(0));
}

template <BinaryKind kKind>
TensorId variadic(OnnxNode& node) {
  TensorId result = node.input();
  for (size_t index = 1; index < node.operands.size(); ++index) {
    result = combine(node.build, kKind, result, node.input(index));
  }
  return result;
}

TensorId mean(OnnxNode& node) {
  const TensorId sum = variadic<BinaryKind::Add>(node);
  return lower::affine(node.build, sum, 1 / static_cast<float>(node.operands.size()), 0);
}

TensorId power(OnnxNode& node) {
  return lower::cast(node.build, binary<BinaryKind::Pow>(node), node.build.dtype(node.input()));
}

TensorId prelu(OnnxNode& node) {
  Importer& build = node.build;
  const bool per_channel = node.opset() < 7 && build.rank(node.input(1)) == 1 && build.rank(node.input()) > 1;
  const TensorId slope =
      per_channel ? lower::along_axis(build, node.input(1), 1, build.rank(node.input())) : node.input(1);
  return build.binary(BinaryKind::PRelu, node.input(), slope);
}

TensorId modulo(OnnxNode& node) {
  if (!node.flag("fmod")) return binary<BinaryKind::Mod>(node);
  // This form takes the dividend's sign.
  Importer& build = node.build;
  const auto magnitude = [&](TensorId x) {
    return build.binary(BinaryKind::Max, x, lower::affine(build, x, -1, 0));
  };
  const TensorId dividend = magnitude(node.input(0));
  const TensorId remainder = combine(build, BinaryKind::Mod, dividend, magnitude(node.input(1)));
  return combine(build, BinaryKind::Mul, remainder, unary<FunctionKind::Sign>(node));
}

TensorId logical_not(OnnxNode& node) { return lower::logical_not(node.build, node.input()); }
TensorId logical_xor(OnnxNode& node) {
  return lower::logical_not(node.build, binary<BinaryKind::Equal>(node));
}

TensorId is_nan(OnnxNode& node) {
  return lower::logical_not(node.build, node.build.binary(BinaryKind::Equal, node.input(), node.input()));
}

TensorId where(OnnxNode& node) {
  return node.build.add(Select{}, {node.input(0), node.input(1), node.input(2)});
}

template <ReduceKind kKind>
TensorId reduce(OnnxNode& node) {
  const int64_t rank = node.build.rank(node.input());
  Integers axes = node.integers_from(1, "axes").value_or(Integers{});
  if (!node.flag("noop_with_empty_axes") && axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  return node.build.add(Reduce{kKind, axes, node.flag("keepdims", true)}, {node.input()});
}

TensorId reduce_l1(OnnxNode& node) {
  node.operands[0] = absolute(node);
  return reduce<ReduceKind::Sum>(node);
}

TensorId reduce_sum_square(OnnxNode& node) {
  node.operands[0] = node.build.binary(BinaryKind::Mul, node.input(), node.input());
  return reduce<ReduceKind::Sum>(node);
}

TensorId arg_max(OnnxNode& node) {
  const ArgMax op{node.axis(0), node.flag("keepdims", true), node.flag("select_last_index")};
  return node.build.add(op, {node.input()});
}

TensorId arg_min(OnnxNode& node) {
  node.operands[0] = negate(node);
  return arg_max(node);
}

// Before opset 13, it works on all axes from `axis` on at once.
template <bool kLogarithm>
TensorId softmax(OnnxNode& node) {
  Importer& build = node.build;
  const bool merges_axes = node.integer("opset", node.opset()) < 13;  // QLinearSoftmax names its own
  const Softmax op{node.axis(merges_axes ? 1 : -1), kLogarithm};
  if (merges_axes && split_at(build.peek(node.input()).shape, op.axis).inner != 1) {
    const TensorId merged = lower::merge_axes(build, node.input(), op.axis, -1);
    return lower::reshape_like(build, build.add(op, {merged}), node.input());
  }
  for (int64_t axis = op.axis + 1; merges_axes && axis < build.rank(node.input()); ++axis) {
    build.sizes().tie_axis(node.input(), axis);
  }
  return build.add(op, {node.input()});
}

constexpr OperatorEntry kMathOperators[] = {
    {"Abs", absolute},
    {"Add", binary<BinaryKind::Add>},
    {"And", binary<BinaryKind::Min>},
    {"ArgMax", arg_max},
    {"ArgMin", arg_min},
    {"Ceil", unary<FunctionKind::Ceil>},
    {"Celu", celu},
    {"Clip", clip, OnCodes::Selects},
    {"Cos", unary<FunctionKind::Cos>},
    {"Div", binary<BinaryKind::Div>},
    {"Elu", elu},
    {"Equal", binary<BinaryKind::Equal>},
    {"Erf", unary<FunctionKind::Erf>},
    {"Exp", unary<FunctionKind::Exp>},
    {"Floor", unary<FunctionKind::Floor>},
    {"Gelu", gelu},
    {"Greater", mirrored<BinaryKind::Less>},
    {"GreaterOrEqual", mirrored<BinaryKind::LessOrEqual>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<FunctionKind::HardSwish>},
    {"IsNaN", is_nan},
    {"LeakyRelu", leaky_relu},
    {"Less", binary<BinaryKind::Less>},
    {"LessOrEqual", binary<BinaryKind::LessOrEqual>},
    {"Log", unary<FunctionKind::Log>},
    {"LogSoftmax", softmax<true>},
    {"Max", variadic<BinaryKind::Max>, OnCodes::Selects},
    {"Mean", mean},
    {"Min", variadic<BinaryKind::Min>, OnCodes::Selects},
    {"Mish", unary<FunctionKind::Mish>},
    {"Mod", modulo},
    {"Mul", binary<BinaryKind::Mul>},
    {"Neg", negate},
    {"Not", logical_not},
    {"Or", binary<BinaryKind::Max>},
    {"PRelu", prelu},
    {"Pow", power},
    {"Reciprocal", unary<FunctionKind::Reciprocal>},
    {"ReduceL1", reduce_l1},
    {"ReduceL2", reduce<ReduceKind::L2>},
    {"ReduceMax", reduce<ReduceKind::Max>, OnCodes::Selects},
    {"ReduceMean", reduce<ReduceKind::Mean>},
    {"ReduceMin", reduce<ReduceKind::Min>, OnCodes::Selects},
    {"ReduceProd", reduce<ReduceKind::Product>},
    {"ReduceSum", reduce<ReduceKind::Sum>},
    {"ReduceSumSquare", reduce_sum_square},
    {"Relu", relu},
    {"Round", unary<FunctionKind::Round>},
    {"Selu", selu},
    {"Sigmoid", unary<FunctionKind::Sigmoid>},
    {"Sign", unary<FunctionKind::Sign>},
    {"Sin", unary<FunctionKind::Sin>},
    {"Softmax", softmax<false>},
    {"Softplus", unary<FunctionKind::Softplus>},
    {"Softsign", softsign},
    {"Sqrt", unary<FunctionKind::Sqrt>},
    {"Sub", binary<BinaryKind::Sub>},
    {"Sum", variadic<BinaryKind::Add>},
    {"Swish", swish},
    {"Tanh", unary<FunctionKind::Tanh>},
    {"Where", where},
    {"Xor", logical_xor},
};

}  // namespace

std::span<const OperatorEntry> math_operators() { return kMathOperators; }

}  // namespace qport::onnx_import
