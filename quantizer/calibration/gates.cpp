#include "quantizer/calibration/gates.h"

#include <algorithm>
#include <cmath>

namespace qport::quantizer {
namespace {

constexpr Function kUnitClamp = Function::clamp(0, 1);

float of_channel(const std::vector<float>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

std::optional<float> scalar_operand(const Graph& graph, const Node& node, BinaryKind kind) {
  const auto* binary = node.as<Binary>();
  const Array* constant =
      binary != nullptr && binary->kind == kind ? graph.constant(node.inputs[1]) : nullptr;
  if (constant == nullptr || constant->elements() != 1 || constant->dtype() != DataType::F32)
    return std::nullopt;
  return constant->values<float>()[0];
}

bool scales_each_channel(const Graph& graph, const Node& node) {
  const auto* conv = node.as<ConvBias>();
  if (conv == nullptr || node.has_residual()) return false;
  const Shape& source = graph.shape(node.inputs[kSource]);
  return graph.shape(node.inputs[kFilter]) == Shape{source[1], 1, 1, 1} && conv->groups == source[1] &&
         graph.shape(node.output) == source && conv->window.strides == Size2{} &&
         graph.shape(node.inputs[kBias]) == Shape{source[1]};
}

// Walks back from the gate's value to x: over the sigmoid or clamp, then an offset, then a slope.
std::optional<GatedActivation> trace_gate(const Graph& graph, const Uses& uses, TensorId x, TensorId gate) {
  GatedActivation found = {x};
  std::optional<Function> bend;
  bool has_slope = false;
  while (gate != x) {
    const std::optional<size_t> index = uses.producer(gate);
    if (!index || (bend && !uses.sole_consumer(gate)) || has_slope) return std::nullopt;
    const Node& node = graph.nodes[*index];
    const Function* function = final_function(node.op);
    if (function == nullptr || (bend && !function->is_identity())) return std::nullopt;
    if (!bend) bend = *function;
    const bool has_offset = found.offsets != std::vector<float>{0};
    if (node.as<Unary>() != nullptr) {
      has_slope = function->kind == FunctionKind::HardSigmoid;
      if (has_slope) found.slopes = {function->slope};
      if (has_slope) found.offsets = {function->offset};
    } else if (const auto offset = scalar_operand(graph, node, BinaryKind::Add); offset && !has_offset) {
      found.offsets = {*offset};
    } else if (const auto slope = scalar_operand(graph, node, BinaryKind::Mul)) {
      found.slopes = {*slope};
      has_slope = true;
    } else if (scales_each_channel(graph, node) && !has_offset) {
      const auto values_of = [&](LayerInput operand) {
        const std::span<const float> values = graph.constant(node.inputs[operand])->values<float>();
        return std::vector(values.begin(), values.end());
      };
      found.slopes = values_of(kFilter);
      found.offsets = values_of(kBias);
      has_slope = true;
    } else {
      return std::nullopt;
    }
    found.nodes.insert(found.nodes.begin(), *index);
    gate = node.inputs[0];
  }
  if (!bend || std::ranges::count(found.slopes, 0.0F) > 0) return std::nullopt;
  found.is_hard = *bend == kUnitClamp || bend->kind == FunctionKind::HardSigmoid;
  return found.is_hard || bend->kind == FunctionKind::Sigmoid ? std::optional(found) : std::nullopt;
}

bool are_twins(const Graph& graph, std::span<const size_t> products) {
  const auto is_twin = [&](size_t index) {
    const auto* product = graph.nodes[index].as<Binary>();
    return product != nullptr && product->kind == BinaryKind::Mul && product->activation.is_clamp() &&
           graph.nodes[index].inputs == graph.nodes[products[0]].inputs;
  };
  return products.size() == 2 && std::ranges::all_of(products, is_twin);
}

}  // namespace

Range GatedActivation::open_range(int64_t channel) const {
  const float shut = is_hard ? 0 : kSoftGateDomain.low;
  const float slope = of_channel(slopes, channel);
  return Range::around((shut - of_channel(offsets, channel)) / slope, slope * kInfinity);
}

float GatedActivation::derivative(int64_t channel, float value) const {
  const float scaled = of_channel(slopes, channel) * value;
  const float opening = scaled + of_channel(offsets, channel);
  if (is_hard) return opening <= 0 ? 0 : opening >= 1 ? 1 : opening + scaled;
  const float gate = 1 / (1 + std::exp(-opening));
  return gate + scaled * gate * (1 - gate);
}

std::optional<GatedActivation> gated_activation(const Graph& graph, const Uses& uses, size_t node) {
  const Node& last = graph.nodes[node];
  if (graph.type(last.output).dtype != DataType::F32) return std::nullopt;
  if (const auto* unary = last.as<Unary>()) {
    if (unary->function.kind == FunctionKind::Silu) return GatedActivation{last.inputs[0], {node}};
    if (unary->function.kind != FunctionKind::HardSwish) return std::nullopt;
    return GatedActivation{last.inputs[0], {node}, true, {1.0F / 6}, {0.5F}};
  }
  const auto* product = last.as<Binary>();
  if (product == nullptr || product->kind != BinaryKind::Mul) return std::nullopt;
  for (const size_t operand : {0, 1}) {
    std::optional<GatedActivation> found =
        trace_gate(graph, uses, last.inputs[operand], last.inputs[1 - operand]);
    const TensorId gate = last.inputs[1 - operand];
    if (!found || uses.is_output(gate)) continue;
    const std::span<const size_t> readers = uses.consumers(gate);
    found->has_twin = are_twins(graph, readers);
    if (!found->has_twin && (readers.size() > 1 || !product->activation.is_identity())) continue;
    found->nodes.insert(found->nodes.end(), readers.begin(), readers.end());
    return found;
  }
  return std::nullopt;
}

bool can_have_gate_layer(const Graph& graph, const Channels& channels, const GatedActivation& activation) {
  const TensorId result = graph.nodes[activation.nodes.back()].output;
  return graph.type(result).rank() == 4 && channels.axis(activation.x) == 1 && channels.axis(result) == 1;
}

TensorId add_channel_map(Builder& build, TensorId x, const std::vector<float>& slopes,
                         const std::vector<float>& offsets, Function activation) {
  const int64_t channels = std::ssize(slopes);
  return build.layer(ConvBias{.groups = channels, .activation = activation}, x,
                     Array::floats({channels, 1, 1, 1}, slopes), Array::floats({channels}, offsets));
}

TensorId add_with_gains(Builder& build, const GatedActivation& activation, TensorId x,
                        std::span<const float> gains) {
  std::vector<float> slopes;
  std::vector<float> offsets;
  for (int64_t c = 0; c < std::ssize(gains); ++c) {
    slopes.push_back(of_channel(activation.slopes, c) / gains[c]);
    offsets.push_back(of_channel(activation.offsets, c));
  }
  TensorId gate = add_channel_map(build, x, slopes, offsets, activation.is_hard ? kUnitClamp : Function{});
  if (!activation.is_hard) gate = build.unary({FunctionKind::Sigmoid}, gate);
  return build.binary(BinaryKind::Mul, x, gate);
}

}  // namespace qport::quantizer
