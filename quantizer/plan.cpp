#include "quantizer/plan.h"

#include <fnmatch.h>

#include <algorithm>

#include "quantizer/positions.h"
#include "support/messages.h"

namespace qport::quantizer {
namespace {

DataType allowed_type(std::optional<DataType> chosen, const std::vector<DataType>& allowed,
                      std::string_view role, const TargetRules& rules) {
  const DataType dtype = chosen.value_or(allowed.front());
  std::vector<std::string_view> names(allowed.size());
  std::ranges::transform(allowed, names.begin(), [](DataType type) { return info(type).name; });
  require(std::ranges::count(allowed, dtype) > 0,
          "target {} has no {} {}; it takes {}. Leave out --{} to get its default", rules.name,
          info(dtype).name, role, join(names), role);
  return dtype;
}

bool matches(const Graph& graph, const Node& node, const std::string& pattern) {
  const Tensor& result = graph.tensors[node.output];
  // Nodes made from one source node are named "name#2", "name#3".
  const std::initializer_list<std::string> names = {node.name, node.name.substr(0, node.name.find('#')),
                                                    result.name, result.origin.name};
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

bool is_kept_float(const Graph& graph, const Node& node, const Settings& settings) {
  const auto named = [&](const std::string& pattern) { return matches(graph, node, pattern); };
  return std::ranges::any_of(settings.options.keep_float, named);
}

bool may_be_integer(const Graph& graph, const Node& node, const Settings& settings) {
  return graph.type(node.output).dtype == DataType::F32 &&
         facts_of(node.op).integer_form != IntegerForm::None &&
         settings.rules.rule_for(node.op).rule != ScaleRule::FloatOnly &&
         (is_layer(node.op) || !settings.rules.float_between_layers) && !is_kept_float(graph, node, settings);
}

// Integers start at a layer: what comes before the first stays float, and so does the way to a position.
void mark_candidates(const Graph& graph, const Settings& settings, const Widening& widening, Plan& plan) {
  std::vector<bool> from_integers(graph.tensors.size());
  const std::vector<bool> gives_positions = find_position_sources(graph);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool reads_integers =
        std::ranges::any_of(node.inputs, [&](TensorId id) { return from_integers[id]; });
    const bool fed = is_layer(node.op) || (reads_integers && !gives_positions[node.output]);
    plan.nodes[index].integer =
        fed && may_be_integer(graph, node, settings) && !widening.float_layers.contains(index);
    plan.nodes[index].rounds_filters =
        node.as<Recurrent>() != nullptr && !is_kept_float(graph, node, settings);
    from_integers[node.output] = plan.nodes[index].integer;
    plan.tensors[node.output].before_layers =
        !is_layer(node.op) &&
        std::ranges::all_of(node.inputs, [&](TensorId id) { return plan.tensors[id].before_layers; });
  }
}

// What an output joins may be unlike quantities, such as boxes and scores, which must not share a scale.
void keep_joined_outputs_float(const Graph& graph, Plan& plan) {
  for (const Port& port : graph.outputs) plan.tensors[port.tensor].is_shown = true;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (!plan.tensors[node.output].is_shown || !only_moves_data(node.op)) continue;
    for (const TensorId input : node.inputs) plan.tensors[input].is_shown = true;
    if (node.as<Concat>() != nullptr) plan.nodes[index].integer = false;
  }
}

// Integers end at a layer too: an operator whose result no integer node reads is float.
void settle_backwards(const Graph& graph, const TargetRules& rules, Plan& plan) {
  std::vector<bool> read_as_float(graph.tensors.size());
  for (const Port& port : graph.outputs) read_as_float[port.tensor] = true;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    Plan::NodePlan& choice = plan.nodes[index];
    const bool codes_wanted = plan.tensors[node.output].read_as_codes;
    if (is_layer(node.op)) {
      const bool float_wanted = !codes_wanted || read_as_float[node.output];
      choice.writes_codes =
          choice.integer && !rules.float_between_layers && !(float_wanted && rules.float_layer_results);
    } else {
      const auto* pool = node.as<AdaptivePool>();
      const bool stays = rules.integer_last_average && pool != nullptr && pool->kind == PoolKind::Average;
      choice.writes_codes = choice.integer = choice.integer && (codes_wanted || stays);
    }
    plan.tensors[node.output].has_codes |= choice.writes_codes;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const TensorId input = node.inputs[operand];
      if (graph.type(input).dtype != DataType::F32) continue;
      // A residual follows the layer's result. Its wish for float is not passed on, or it would climb the
      // whole stage.
      const bool is_residual = is_layer(node.op) && operand == kResidual;
      if (is_residual ? choice.writes_codes : choice.integer) {
        plan.tensors[input].has_codes = plan.tensors[input].read_as_codes = true;
      } else if (!is_residual) {
        read_as_float[input] = true;
      }
    }
  }
}

// The first and last layers are the most sensitive, so they keep 8 bits when the rest have 4.
void choose_types(const Graph& graph, const Settings& settings, const Widening& widening, Plan& plan) {
  for (Plan::TensorPlan& tensor : plan.tensors) tensor.dtype = settings.activations;
  std::vector<bool> reaches_a_layer(graph.tensors.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    for (const TensorId input : node.inputs) {
      if (is_layer(node.op) || reaches_a_layer[node.output]) reaches_a_layer[input] = true;
    }
    if (!is_layer(node.op)) continue;
    Plan::TensorPlan& source = plan.tensors[node.inputs[kSource]];
    const bool at_an_end = source.before_layers || !reaches_a_layer[node.output];
    plan.nodes[index].filter_type = at_an_end ? DataType::QS8 : settings.weights;
    if (at_an_end && source.dtype == DataType::QS4) source.dtype = DataType::QS8;
    if (at_an_end && source.dtype == DataType::QU4) source.dtype = DataType::QU8;
  }
  for (const TensorId id : widening.wide_tensors) plan.tensors[id].dtype = DataType::QS16;
}

}  // namespace

Settings::Settings(const TargetRules& target, const QuantizeOptions& chosen)
    : rules(target),
      options(chosen),
      weights(allowed_type(chosen.weights, target.weight_types, "weights", target)),
      activations(allowed_type(chosen.activations, target.activation_types, "activations", target)) {
  require(!chosen.symmetric_activations || info(activations).lowest_code < 0,
          "{} activations cannot be symmetric", info(activations).name);
  require(chosen.percentile > 50 && chosen.percentile <= 100,
          "the percentile is {}, but must be above 50 and at most 100", chosen.percentile);
}

bool Settings::per_channel_filter(const Node& layer) const {
  return !options.per_tensor && (rules.per_channel_dense || layer.as<Dense>() == nullptr);
}

Plan::Plan(const Graph& graph, const Settings& settings, const Widening& widening)
    : nodes(graph.nodes.size()), tensors(graph.tensors.size()) {
  mark_candidates(graph, settings, widening, *this);
  keep_joined_outputs_float(graph, *this);
  settle_backwards(graph, settings.rules, *this);
  choose_types(graph, settings, widening, *this);
}

void check_keep_float_patterns(const Graph& graph, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    require(std::ranges::any_of(graph.nodes, [&](const Node& node) { return matches(graph, node, pattern); }),
            "--keep-float '{}' matches no node or tensor; `qport inspect` lists the names, and * stands for "
            "any text",
            pattern);
  }
}

}  // namespace qport::quantizer
