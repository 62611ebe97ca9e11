#include "exporters/common/fit_quantized.h"

#include <algorithm>
#include <map>
#include <set>

#include "exporters/common/fit_filters.h"
#include "ir/pixel_input.h"
#include "ir/recoding.h"
#include "ir/verifier.h"
#include "support/messages.h"

namespace qport::rewrites {
namespace {

bool is_weights(const Node& node, size_t operand) {
  return is_layer(node.op) && (operand == kFilter || operand == kBias);
}

bool touches_codes(const Graph& graph, const Node& node) {
  const auto quantized = [&](TensorId id) { return graph.type(id).quantized(); };
  return quantized(node.output) || std::ranges::any_of(node.inputs, quantized);
}

// Gives all 8-bit activations the target's sign, and refuses those that it has no type for.
void choose_activation_types(Graph& graph, const TargetRules& rules) {
  for (const Node& node : graph.nodes) {
    std::vector<TensorId> activations = {node.output};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_weights(node, i) && !is_pixel_port(graph, node.inputs[i]))
        activations.push_back(node.inputs[i]);
    }
    for (const TensorId id : activations) {
      Tensor& tensor = graph.tensors[id];
      if (!tensor.type.quantized()) continue;
      if (info(tensor.type.dtype).bits == 8) {
        tensor.type = shifted_to(tensor.type, rules.activation_types.front());
        if (tensor.value) tensor.value = shifted_to(*tensor.value, tensor.type.dtype);
      }
      const bool per_channel = tensor.type.quant.per_channel();
      require(
          tensor.value || (!per_channel && std::ranges::count(rules.activation_types, tensor.type.dtype) > 0),
          "{}: tensor '{}' is {}{}, which {} does not have; quantize the float model with --target {}",
          describe(node), tensor.name, info(tensor.type.dtype).name,
          per_channel ? " with a scale for each channel" : "", rules.name, rules.name);
    }
  }
}

// What the target's rewrites make of the node in float. The graph's inputs are the operands in their order,
// without the constants.
Graph lowered_alone(const Graph& graph, const Node& node, const std::vector<Rule>& lowering) {
  Graph alone;
  Builder build(alone);
  std::vector<TensorId> operands;
  for (const TensorId id : node.inputs) {
    const TensorType& type = graph.type(id);
    const Array* value = graph.constant(id);
    if (value) {
      operands.push_back(build.constant(type.quantized() ? dequantize(*value) : *value));
    } else {
      operands.push_back(build.input("operand", {type.quantized() ? DataType::F32 : type.dtype, type.shape}));
    }
  }
  build.output("result", build.add(node.op, operands));
  apply(alone, lowering);
  return alone;
}

// The values as codes of that encoding, if they are exactly that.
std::optional<Array> exact_codes(const Array& values, const TensorType& like) {
  const bool fits = !like.quant.per_channel() ||
                    (like.quant.axis == 0 && values.type().rank() > 0 && values.shape()[0] == like.shape[0]);
  if (!like.quantized() || !fits) return std::nullopt;
  Array codes = quantize(values, like.dtype, like.quant);
  const bool exact = std::ranges::equal(dequantize(codes).values<float>(), values.values<float>());
  return exact ? std::optional(std::move(codes)) : std::nullopt;
}

class Fitter {
 public:
  Fitter(const TargetRules& rules, const std::vector<Rule>& lowering) : rules_(rules), lowering_(lowering) {}

  Replacement operator()(Rewriter& build, const Node& node) {
    if (node.as<Convert>() || !touches_codes(build.graph(), node)) return std::nullopt;
    const bool has_integer_form = rules_.rule_for(node.op).rule != ScaleRule::FloatOnly;
    const Changes before = changes_;
    if (const Replacement result = has_integer_form ? in_integers(build, node) : std::nullopt) return result;
    changes_ = before;
    if (is_layer(node.op)) changes_.float_layers.add(node);
    if (!is_layer(node.op) && !rules_.float_between_layers) changes_.float_operators.add(node);
    return in_float(build, node);
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> lines;
    const auto note = [&](const Tally& tally, const std::string& what) {
      if (tally.count > 0) lines.push_back(text("{} {}; the first is {}", tally.count, what, tally.first));
    };
    const std::string& name = rules_.name;
    note(changes_.rescales, text("rescale(s) were inserted where {} prescribes an operator's scale", name));
    note(changes_.rounded_filters,
         text("filter(s) were rescaled to {}'s symmetric codes of -127 to 127", name));
    note(changes_.float_layers,
         text("layer(s) run in float, since {} needs a scale that the model does not give, or has no such "
              "integer layer",
              name));
    note(changes_.float_operators, text("other operator(s) run in float on {}", name));
    return lines;
  }

 private:
  struct Tally {
    int count = 0;
    std::string first;

    void add(const Node& node) {
      if (count++ == 0) first = describe(node);
    }
  };
  struct Changes {
    Tally rescales;
    Tally rounded_filters;
    Tally float_layers;
    Tally float_operators;
  };

  static TensorId as_float(Builder& build, TensorId x) {
    if (!build.type(x).quantized()) return x;
    const std::optional<Array> codes = build.value(x);
    return codes ? build.constant(dequantize(*codes)) : build.convert(x, {});
  }

  static TensorId as_result(Builder& build, TensorId x, const Node& node) {
    const TensorType result = build.type(node.output);
    return result.quantized() ? build.convert(x, encoding_of(result)) : x;
  }

  static TensorId in_float(Builder& build, const Node& node) {
    std::vector<TensorId> operands;
    for (const TensorId id : node.inputs) operands.push_back(as_float(build, id));
    return as_result(build, build.add(node.op, operands), node);
  }

  TensorId rescaled(Builder& build, TensorId x, const Encoding& wanted, const Node& node) {
    if (same_encoding(build.type(x), {wanted.dtype, build.shape(x), wanted.quant})) return x;
    changes_.rescales.add(node);
    const std::optional<Array> codes = build.value(x);
    return codes ? build.constant(quantize(dequantize(*codes), wanted.dtype, wanted.quant))
                 : build.convert(x, wanted);
  }

  // One of the operators that stand for `node`, under the target's rule for its scales.
  Replacement obeying_rule(Builder& build, const Operator& op, std::vector<TensorId> operands,
                           const Encoding& result, const Node& node) {
    const OperatorRule rule = rules_.rule_for(op);
    const std::span<TensorId> data = data_operands(op, std::span(operands));
    const auto step_of = [&](TensorId id) { return build.type(id).quant.scale; };
    Encoding computed = result;
    switch (rule.rule) {
      case ScaleRule::FloatOnly: return std::nullopt;
      case ScaleRule::Any: break;
      case ScaleRule::AboveProduct:
        if (result.quant.scale <= step_of(data[0]) * step_of(data[1])) return std::nullopt;
        break;
      case ScaleRule::Fixed:
        computed.quant = {
            rule.fixed_scale, {}, {info(result.dtype).lowest_code + rule.fixed_zero_above_lowest}};
        break;
      case ScaleRule::KeepsScale:
        if (data.size() == 1) computed = encoding_of(build.type(data[0]));
        for (TensorId& x : data) x = rescaled(build, x, computed, node);
        break;
    }
    return rescaled(build, build.add(op, operands, computed), result, node);
  }

  Replacement integer_layer(Builder& build, const Operator& op, TensorId source, const Array& filter,
                            const Encoding& result, const Node& node) {
    const Array bias = *build.value(node.inputs[kBias]);
    const FittedWeights fitted = fit_weights(filter, bias, build.type(source).quant, rules_);
    if (std::holds_alternative<Dense>(op) && fitted.filter.type().quant.per_channel() &&
        !rules_.per_channel_dense)
      return std::nullopt;
    if (fitted.rounded) changes_.rounded_filters.add(node);
    return build.layer(op, source, fitted.filter, fitted.bias, result);
  }

  // Where a layer writes float, what follows its product is ordinary float work.
  Replacement layer_into_float(Builder& build, const Node& node) {
    Operator product = node.op;
    const Function activation = *activation_of(node.op);
    const bool stays_fused = activation.is_clamp() && !node.has_residual();
    if (!stays_fused) *activation_of(product) = {};
    Replacement x =
        integer_layer(build, product, node.inputs[kSource], *build.value(node.inputs[kFilter]), {}, node);
    if (!x) return std::nullopt;
    if (node.has_residual()) x = build.binary(BinaryKind::Add, *x, as_float(build, node.inputs[kResidual]));
    return as_result(build, stays_fused ? *x : build.unary(activation, *x), node);
  }

  // A constant that the rewrites made from one of the node's own, in that one's codes.
  static Replacement constant_codes(Builder& build, const Array& values, const Node& node) {
    if (values.dtype() != DataType::F32) return build.constant(values);
    for (const TensorId id : node.inputs) {
      if (!build.value(id) || build.type(id).quant.per_channel()) continue;
      if (std::optional<Array> codes = exact_codes(values, build.type(id))) return build.constant(*codes);
    }
    return std::nullopt;
  }

  using Counterparts = std::map<TensorId, TensorId>;

  Replacement replay_step(Builder& build, const Graph& lowered, const Node& step, const Counterparts& known,
                          const Encoding& result, const Node& node) {
    if (is_layer(step.op)) {
      if (!is_layer(node.op) || !known.contains(step.inputs[kSource])) return std::nullopt;
      const std::optional<Array> filter =
          exact_codes(*lowered.constant(step.inputs[kFilter]), build.type(node.inputs[kFilter]));
      if (!filter || *lowered.constant(step.inputs[kBias]) != dequantize(*build.value(node.inputs[kBias])))
        return std::nullopt;
      return integer_layer(build, step.op, known.at(step.inputs[kSource]), *filter, result, node);
    }
    std::vector<TensorId> operands;
    for (const TensorId id : step.inputs) {
      const Array* values = lowered.constant(id);
      const Replacement operand = values ? constant_codes(build, *values, node) : known.at(id);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    const bool only_copies = only_moves_data(step.op) && &step != &lowered.nodes.back();
    return obeying_rule(build, step.op, operands, only_copies ? encoding_of(build.type(operands[0])) : result,
                        node);
  }

  // The target's rewrites are for float nodes. If they leave one operator that computes, and others that only
  // move data, no new scale is needed, and the same steps can be taken on codes.
  Replacement in_integers(Builder& build, const Node& node) {
    if (is_layer(node.op) && build.type(node.inputs[kBias]).rank() != 1) return std::nullopt;
    if (rules_.float_between_layers) return layer_into_float(build, node);

    const TensorType result = build.type(node.output);
    const auto is_alike = [&](TensorId id) {
      return build.value(id) || !(build.type(id).dtype == DataType::F32 || build.type(id).quantized()) ||
             build.type(id).dtype == result.dtype;
    };
    if (!result.quantized() || !std::ranges::all_of(node.inputs, is_alike)) return std::nullopt;
    const Graph lowered = lowered_alone(build.graph(), node, lowering_);
    const auto computes = [](const Node& step) { return !only_moves_data(step.op); };
    if (std::ranges::count_if(lowered.nodes, computes) > 1) return std::nullopt;

    Counterparts known;
    for (const TensorId id : node.inputs) {
      if (!build.value(id)) known.emplace(lowered.inputs[known.size()].tensor, id);
    }
    for (const Node& step : lowered.nodes) {
      const Replacement codes = replay_step(build, lowered, step, known, encoding_of(result), node);
      if (!codes) return std::nullopt;
      known[step.output] = *codes;
    }
    const auto last = known.find(lowered.outputs[0].tensor);
    return last == known.end() ? std::nullopt
                               : Replacement(rescaled(build, last->second, encoding_of(result), node));
  }

  const TargetRules& rules_;
  const std::vector<Rule>& lowering_;
  Changes changes_;
};

// Where only layers round, a conversion to codes and back leaves just its saturation, which often stands for
// a ReLU.
Replacement keep_only_saturation(Rewriter& build, const Node& node) {
  const std::optional<Node> before =
      node.as<Convert>() ? build.producer_as<Convert>(node.inputs[0]) : std::nullopt;
  const TensorType codes = build.type(node.inputs[0]);
  if (!before || !codes.quantized() || build.type(before->inputs[0]).dtype != DataType::F32)
    return std::nullopt;
  const auto real = [&](int32_t code) {
    return codes.quant.scale * static_cast<float>(code - codes.quant.zero_point(0));
  };
  const DataTypeInfo& limits = info(codes.dtype);
  const TensorId x =
      build.unary(Function::clamp(real(limits.lowest_code), real(limits.highest_code)), before->inputs[0]);
  const TensorType result = build.type(node.output);
  return result.dtype == DataType::F32 ? x : build.convert(x, encoding_of(result));
}

}  // namespace

void give_float_ports(Graph& graph) {
  for (Port& port : graph.inputs) {
    if (!graph.type(port.tensor).quantized() || is_pixel_port(graph, port.tensor)) continue;
    const TensorId reals = graph.add_tensor({.name = port.name, .type = {.shape = graph.shape(port.tensor)}});
    graph.nodes.insert(graph.nodes.begin(), {port.name, Convert{}, {reals}, port.tensor});
    port.tensor = reals;
  }
  Builder build(graph);
  for (Port& port : graph.outputs) {
    build.set_name(port.name);
    if (graph.type(port.tensor).quantized()) port.tensor = build.convert(port.tensor, {});
  }
}

std::vector<std::string> fit_quantized(Graph& graph, const TargetRules& rules,
                                       const std::vector<Rule>& lowering) {
  choose_activation_types(graph, rules);
  Fitter fitter(rules, lowering);
  rewrite(graph, std::ref(fitter));
  if (rules.float_between_layers) rewrite(graph, keep_only_saturation);
  graph.target = rules.name;
  graph.api_level = rules.api_level;
  graph.rounding = rules.rounding;
  verify(graph);
  return fitter.notes();
}

}  // namespace qport::rewrites
