// What ONNX Runtime's optimizer fuses, taken apart again. The passes then fuse it in qport's own way.
#include <algorithm>
#include <numeric>

#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

constexpr float kSkipNormEpsilon = 1e-12F;  // the operator's default
constexpr float kQuickGeluAlpha = 1.702F;

constexpr std::string_view kFusedActivations[] = {
    "Clip", "Elu",     "HardSigmoid", "HardSwish", "LeakyRelu", "ParametricSoftplus", "Relu", "ScaledTanh",
    "Selu", "Sigmoid", "Softplus",    "Softsign",  "Tanh",      "ThresholdedRelu"};

TensorId with_activation(OnnxNode& node, TensorId x, AttributeMap attributes) {
  const std::string name = node.find<std::string>("activation").value_or("");
  if (name.empty()) return x;
  require(std::ranges::count(kFusedActivations, name) > 0, "activation='{}' is not supported; these are: {}",
          name, join(kFusedActivations));
  return node.apply(name, {x}, std::move(attributes));
}

TensorId plus_operand(OnnxNode& node, TensorId x, size_t index) {
  const lower::OptionalId addend = node.optional_input(index);
  return addend ? node.build.binary(BinaryKind::Add, x, *addend) : x;
}

TensorId fused_conv(OnnxNode& node) {
  constexpr size_t kAddend = 3;
  const bool clips = node.find<std::string>("activation") == "Clip";
  const auto parameters = node.find<std::vector<float>>("activation_params").value_or(std::vector<float>{});
  AttributeMap attributes;
  if (!parameters.empty()) attributes[clips ? "min" : "alpha"] = parameters[0];
  if (parameters.size() > 1) attributes[clips ? "max" : "beta"] = parameters[1];
  return with_activation(node, plus_operand(node, lowering_of("Conv")(node), kAddend), attributes);
}

TensorId fused_gemm(OnnxNode& node) {
  AttributeMap attributes;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    if (const auto value = node.find<float>(text("activation_{}", name))) attributes[name] = *value;
  }
  return with_activation(node, lowering_of("Gemm")(node), attributes);
}

TensorId fused_matmul(OnnxNode& node) {
  Importer& build = node.build;
  const auto operand = [&](size_t index, std::string_view letter) {
    TensorId x = node.input(index);
    // The rows lie in front of the batch axes.
    if (node.flag(text("transBatch{}", letter)) && build.rank(x) > 2) {
      Integers order(build.rank(x));
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = build.transpose(x, order);
    }
    return node.flag(text("trans{}", letter)) && build.rank(x) > 1 ? lower::swap_last_axes(build, x) : x;
  };
  const TensorId a = operand(0, "A");
  return lower::affine(build, lower::matmul(build, a, operand(1, "B")), node.real("alpha", 1), 0);
}

template <FunctionKind kKind>
TensorId biased_gelu(OnnxNode& node) {
  return node.build.unary({kKind}, plus_operand(node, node.input(), 1));
}

TensorId quick_gelu(OnnxNode& node) {
  return node.apply("Swish", {node.input()}, {{"alpha", node.real("alpha", kQuickGeluAlpha)}});
}

// The input, its bias and the residual. It is also the fourth result, after two that serve training.
TensorId skip_sum(OnnxNode& node, size_t bias_index) {
  const TensorId sum = plus_operand(node, plus_operand(node, node.input(), bias_index), 1);
  node.further_results = {std::nullopt, std::nullopt, sum};
  return sum;
}

TensorId skip_layer_norm(OnnxNode& node) {
  return lower::layer_norm(node.build, skip_sum(node, 4), {node.input(2), node.optional_input(3)}, -1,
                           node.real("epsilon", kSkipNormEpsilon));
}

TensorId skip_rms_norm(OnnxNode& node) {
  return node.apply("RMSNormalization", {skip_sum(node, 3), node.input(2)},
                    {{"epsilon", node.real("epsilon", kSkipNormEpsilon)}});
}

// Self-attention on [batch, tokens, features], with the three projections in one matrix.
TensorId packed_attention(OnnxNode& node) {
  constexpr size_t kScoreBias = 5;
  Importer& build = node.build;
  node.ignore({"mask_filter_value"});
  node.expect("unidirectional", 0);
  require(!node.optional_input(3) && !node.optional_input(4), "a mask or a cache is not supported");
  const TensorId packed = plus_operand(node, lower::matmul(build, node.input(), node.input(1)), 2);
  const Integers sizes =
      node.find<Integers>("qkv_hidden_sizes").value_or(Integers(3, build.size(packed, -1) / 3));
  require(sizes.size() == 3, "qkv_hidden_sizes={} must have three values", to_string(sizes));

  const Reshape by_head{
      {Reshape::kCopy, Reshape::kCopy, node.required<int64_t>("num_heads"), Reshape::kRemaining}};
  std::vector<lower::OptionalId> operands;
  for (const TensorId part : lower::split(build, packed, -1, sizes)) {
    operands.emplace_back(build.transpose(build.add(by_head, {part}), {0, 2, 1, 3}));
  }
  operands.push_back(node.optional_input(kScoreBias));
  AttributeMap attributes;
  if (const float scale = node.real("scale", 0); scale != 0) attributes["scale"] = scale;
  const TensorId heads = build.transpose(node.apply("Attention", operands, attributes), {0, 2, 1, 3});
  return lower::merge_axes(build, heads, 2, 3);
}

constexpr OperatorEntry kFusedOperators[] = {
    {"SimplifiedLayerNormalization", [](OnnxNode& node) { return lowering_of("RMSNormalization")(node); }},
    {"com.microsoft.Attention", packed_attention},
    {"com.microsoft.BiasGelu", biased_gelu<FunctionKind::Gelu>},
    {"com.microsoft.FastGelu", biased_gelu<FunctionKind::GeluTanh>},
    {"com.microsoft.FusedConv", fused_conv},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", biased_gelu<FunctionKind::Gelu>},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm},
    {"com.microsoft.TransposeMatMul", fused_matmul},
};

}  // namespace

std::span<const OperatorEntry> fused_operators() { return kFusedOperators; }

}  // namespace qport::onnx_import
