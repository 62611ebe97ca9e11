#include "quantizer/plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "ir/integer_product.h"
#include "passes/attention.h"
#include "quantizer/exceptions.h"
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

bool may_round_its_result(const Node& node) {
  return facts_of(node.op).integer_form == IntegerForm::RoundedResult;
}

bool multiplies_activations(const Node& node) {
  return facts_of(node.op).integer_form == IntegerForm::Product;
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

// The products of attention, where nothing asks for more than 8 bits. Other products, such as those that
// correlate features or assemble masks, have no softmax to bound their operands.
std::set<size_t> eight_bit_products(const Graph& graph, const Settings& settings, const Widening& widening) {
  std::set<size_t> products;
  if (settings.activations == DataType::QS16) return products;
  const auto is_wide = [&](TensorId id) { return widening.wide_tensors.contains(id); };
  for (const passes::Attention& attention : passes::find_attentions(graph, Uses(graph))) {
    for (const size_t index : {attention.scores, attention.mix}) {
      const std::vector<TensorId>& operands = graph.nodes[index].inputs;
      if (graph.shape(operands[0]).back() <= kSafeProductDepth && std::ranges::none_of(operands, is_wide))
        products.insert(index);
    }
  }
  return products;
}

bool is_sum(const Node& node) {
  return node.as<Binary>() != nullptr && node.as<Binary>()->kind == BinaryKind::Add;
}

void mark_normalized(const Graph& graph, Plan& plan) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool passes_on = plan.tensors[node.output].is_normalized &&
                           (is_sum(node) || only_moves_data(node.op) || is_pool(node.op));
    if (node.as<Normalize>() == nullptr && !passes_on) continue;
    for (const TensorId input : node.inputs) plan.tensors[input].is_normalized = true;
  }
}

// Integers start at a layer: what comes before the first stays float, and so does the way to a position.
// Attention follows its projections.
void mark_candidates(const Graph& graph, const Settings& settings, const Widening& widening, Plan& plan) {
  const std::set<size_t> products = eight_bit_products(graph, settings, widening);
  const std::vector<bool> gives_positions = find_position_sources(graph);
  const Uses uses(graph);
  std::vector<bool> from_integers(graph.tensors.size());
  std::vector<bool> after_integer_layers(graph.tensors.size());  // the nearest one on some path
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const auto is_after_integers = [&](TensorId id) -> bool { return after_integer_layers[id]; };
    const bool is_product = multiplies_activations(node);
    const bool reads_integers =
        std::ranges::any_of(node.inputs, [&](TensorId id) { return from_integers[id]; });
    // A few channels of a residual stream are far larger than the rest, and no gain passes a normalization.
    const bool in_float_stream =
        is_sum(node) && plan.tensors[node.output].is_normalized && !settings.per_channel_activations();
    bool fed = is_layer(node.op) || (reads_integers && !gives_positions[node.output] && !in_float_stream);
    if (is_product) fed = products.contains(index) && std::ranges::all_of(node.inputs, is_after_integers);
    const bool integer = fed && may_be_integer(graph, node, settings) && !may_round_its_result(node) &&
                         !needs_float(graph, uses, node) && !widening.float_layers.contains(index);
    plan.nodes[index].integer = integer;
    plan.nodes[index].rounds_filters =
        node.as<Recurrent>() != nullptr && !is_kept_float(graph, node, settings);
    from_integers[node.output] = integer && !(is_product && settings.rules.float_layer_results);
    after_integer_layers[node.output] =
        is_layer(node.op) ? integer : std::ranges::any_of(node.inputs, is_after_integers);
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

// Where layers may write F32, heads are cut and joined in float, and rounded only at the product. A layer's
// scales for each channel would not survive those reshapes, and each would round again.
void settle_product(const Node& node, const TargetRules& rules, Plan& plan,
                    std::vector<bool>& read_as_float) {
  for (const TensorId input : node.inputs) {
    Plan::TensorPlan& operand = plan.tensors[input];
    operand.has_codes = operand.read_as_codes = operand.in_product = true;
    if (rules.float_layer_results) read_as_float[input] = true;
  }
  // The kernels multiply bytes, and not words, when the right operand's zero point is in the middle.
  plan.tensors[node.inputs[1]].symmetric = rules.float_layer_results;
}

// Integers end at a layer too: an operator whose result no integer node reads is float.
void settle_backwards(const Graph& graph, const TargetRules& rules, Plan& plan) {
  std::vector<bool> read_as_float(graph.tensors.size());
  for (const Port& port : graph.outputs) read_as_float[port.tensor] = true;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    Plan::NodePlan& choice = plan.nodes[index];
    const Plan::TensorPlan& result = plan.tensors[node.output];
    const bool codes_wanted = result.read_as_codes && !(result.in_product && rules.float_layer_results);
    if (choice.integer && multiplies_activations(node)) {
      choice.writes_codes = !rules.float_layer_results;
      plan.tensors[node.output].has_codes |= choice.writes_codes;
      settle_product(node, rules, plan, read_as_float);
      continue;
    }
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

// A float operator rounds its own result where only integer nodes read it, perhaps transposed. That saves a
// pass over it.
void round_at_the_source(const Graph& graph, const Settings& settings, Plan& plan) {
  if (!settings.rules.float_layer_results) return;
  const Uses uses(graph);
  const auto read_only_as_codes = [&](TensorId id) {
    return plan.tensors[id].read_as_codes && !uses.is_output(id) &&
           std::ranges::all_of(uses.consumers(id), [&](size_t index) {
             const Node& reader = graph.nodes[index];
             return plan.nodes[index].integer && !(reader.has_residual() && reader.inputs[kResidual] == id);
           });
  };
  for (size_t first = 0; first < graph.nodes.size(); ++first) {
    const Node& node = graph.nodes[first];
    if (!may_round_its_result(node) || !may_be_integer(graph, node, settings)) continue;
    const std::optional<size_t> reader = uses.sole_consumer(node.output);
    const bool is_transposed = reader && graph.nodes[*reader].as<Transpose>() != nullptr &&
                               may_be_integer(graph, graph.nodes[*reader], settings);
    const TensorId last = is_transposed ? graph.nodes[*reader].output : node.output;
    if (!read_only_as_codes(last)) continue;
    plan.nodes[first].writes_codes = true;
    plan.tensors[node.output] = plan.tensors[last];
    if (is_transposed) plan.nodes[*reader].integer = plan.nodes[*reader].writes_codes = true;
  }
}

DataType with_8_bits(DataType dtype) {
  if (info(dtype).bits >= 8) return dtype;
  return info(dtype).lowest_code < 0 ? DataType::QS8 : DataType::QU8;
}

// Attention and the first and last layers are the most sensitive, so they keep 8 bits when the rest have 4.
void choose_types(const Graph& graph, const Settings& settings, const Widening& widening, Plan& plan) {
  for (Plan::TensorPlan& tensor : plan.tensors)
    tensor.dtype = tensor.in_product ? with_8_bits(settings.activations) : settings.activations;
  const std::vector<bool> is_small = find_small_filters(graph);
  std::vector<bool> reaches_a_layer(graph.tensors.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    for (const TensorId input : node.inputs) {
      if (is_layer(node.op) || reaches_a_layer[node.output]) reaches_a_layer[input] = true;
    }
    if (!is_layer(node.op)) continue;
    Plan::TensorPlan& source = plan.tensors[node.inputs[kSource]];
    const bool at_an_end = source.before_layers || !reaches_a_layer[node.output];
    plan.nodes[index].filter_type = at_an_end || is_small[index] ? DataType::QS8 : settings.weights;
    if (at_an_end) source.dtype = with_8_bits(source.dtype);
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
  mark_normalized(graph, *this);
  mark_candidates(graph, settings, widening, *this);
  keep_joined_outputs_float(graph, *this);
  settle_backwards(graph, settings.rules, *this);
  choose_types(graph, settings, widening, *this);
  round_at_the_source(graph, settings, *this);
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
