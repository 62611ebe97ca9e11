#include "quantizer/mixed_precision.h"

#include <cmath>
#include <map>

#include "ir/rewriter.h"
#include "quantizer/scales/encodings.h"
#include "quantizer/weights/mean_error.h"
#include "support/messages.h"

namespace qport::quantizer {
namespace {

constexpr size_t kProbeSamples = 8;  // a judgement, for speed
// The refit removes part of the weights' error, and a float layer costs far more than a 16-bit tensor. A
// judgement.
constexpr double kWeightHarmShare = 0.25;

// Tensors that share their codes are rounded once, and must be widened together. The first is the earliest.
std::vector<std::vector<TensorId>> tensor_families(const Graph& graph, const Plan& plan) {
  DisjointSets sets(graph.tensors.size());
  std::vector<TensorId> in_order;
  for (const Port& port : graph.inputs) in_order.push_back(port.tensor);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    in_order.push_back(node.output);
    if (!plan.nodes[index].integer || !passes_values_on(node.op)) continue;
    for (const TensorId input : node.inputs) sets.unite(input, node.output);
  }
  std::map<size_t, std::vector<TensorId>> by_root;
  for (const TensorId id : in_order) {
    if (plan.tensors[id].has_codes) by_root[sets.find(id)].push_back(id);
  }
  const auto families = std::views::values(by_root);
  return {families.begin(), families.end()};
}

Graph with_rounded_tensors(Graph graph, const std::vector<TensorId>& tensors, Encodings& encodings) {
  rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
    const auto is_rounded = [&](TensorId id) { return std::ranges::count(tensors, id) > 0; };
    if (std::ranges::none_of(node.inputs, is_rounded)) return std::nullopt;
    std::vector<TensorId> inputs = node.inputs;
    for (TensorId& input : inputs) {
      if (is_rounded(input)) input = edit.convert(edit.convert(input, encodings.of(input)), {});
    }
    return edit.add(node.op, inputs, encoding_of(edit.type(node.output)));
  });
  return graph;
}

// The filter's mean error is left out, since bias correction removes it.
Graph with_rounded_filter(const Calibration& calibration, size_t index, const LayerWeights& weights,
                          const Quantization& source) {
  Graph graph = calibration.graph;
  Node& layer = graph.nodes[index];
  const RoundedRows rows = round_keeping_means(calibration, layer, weights, source);
  Matrix rounded = rows.values();
  weights.shape().for_each_kernel(std::span(rounded.values),
                                  [&](int64_t, int64_t channel, std::span<float> taps) {
                                    for (float& weight : taps) weight /= source.step(channel);
                                  });
  Array bias = *graph.constant(layer.inputs[kBias]);
  const std::span<float> biases = bias.mutable_values<float>();
  if (biases.size() == rows.bias_shifts.size())
    std::ranges::transform(biases, rows.bias_shifts, biases.begin(), std::plus());
  layer.inputs[kFilter] =
      graph.add_constant(Array::floats(graph.shape(layer.inputs[kFilter]), rounded.values), layer.name);
  layer.inputs[kBias] = graph.add_constant(bias, layer.name);
  return graph;
}

}  // namespace

std::vector<Widening> rank_widenings(const Calibration& calibration, const Settings& settings,
                                     const Measurer& measurer) {
  const Graph& graph = calibration.graph;
  const Plan plan(graph, settings);
  Encodings encodings(calibration, plan, settings);
  const Measurer::Probe probe = measurer.make_probe(kProbeSamples);
  const auto harm_of = [&](const Graph& candidate) {
    return std::pow(10, -measurer.measure(candidate, probe).worst_db() / 10);
  };
  const bool has_16_bits = std::ranges::count(settings.rules.activation_types, DataType::QS16) > 0;

  const std::vector<std::vector<TensorId>> families = tensor_families(graph, plan);
  Progress progress("ranking tensors", families.size() + graph.nodes.size());
  std::multimap<double, Widening, std::greater<>> by_harm;
  std::vector<double> tensor_harm(graph.tensors.size());
  for (const std::vector<TensorId>& family : families) {
    progress.advance();
    if (plan.tensors[family[0]].dtype == DataType::QS16) continue;
    const double harm = harm_of(with_rounded_tensors(graph, family, encodings));
    if (has_16_bits) by_harm.emplace(harm, Widening{.wide_tensors = {family.begin(), family.end()}});
    for (const TensorId id : family) tensor_harm[id] = harm;
  }
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    progress.advance();
    const Node& node = graph.nodes[index];
    if (!is_layer(node.op) || !plan.nodes[index].integer) continue;
    const Quantization source = encodings.of(node.inputs[kSource]).quant;
    const LayerWeights weights(graph, node, source, plan.nodes[index].filter_type,
                               settings.per_channel_filter(node));
    double harm = kWeightHarmShare * harm_of(with_rounded_filter(calibration, index, weights, source));
    // Without 16 bits, a tensor is spared only when the layers on both sides of it are float.
    if (!has_16_bits) harm += tensor_harm[node.inputs[kSource]] + tensor_harm[node.output];
    by_harm.emplace(harm, Widening{.float_layers = {index}});
  }

  std::vector<Widening> ranked;
  for (const auto& [harm, widening] : by_harm) ranked.push_back(widening);
  // With every layer in float, nothing would have been quantized.
  const auto last_layer = std::ranges::find_if(
      std::views::reverse(ranked), [](const Widening& item) { return !item.float_layers.empty(); });
  if (last_layer != ranked.rend()) ranked.erase(std::next(last_layer).base());
  return ranked;
}

void search_widenings(const std::vector<Widening>& ranked,
                      const std::function<bool(const Widening&)>& holds) {
  const auto holds_with = [&](size_t count) {
    Widening together;
    for (const Widening& item : std::span(ranked).first(count)) {
      together.wide_tensors.insert(item.wide_tensors.begin(), item.wide_tensors.end());
      together.float_layers.insert(item.float_layers.begin(), item.float_layers.end());
    }
    return holds(together);
  };
  // Each trial quantizes the whole model, so the steps are long and the bisection stops within an eighth.
  constexpr size_t kGrowth = 4;
  constexpr size_t kCloseEnough = 8;
  size_t too_few = 0;
  size_t enough = std::min<size_t>(1, ranked.size());
  while (enough > too_few && !holds_with(enough)) {
    too_few = enough;
    enough = std::min(enough * kGrowth, ranked.size());
  }
  while (enough - too_few > std::max<size_t>(enough / kCloseEnough, 1)) {
    const size_t middle = (too_few + enough) / 2;
    (holds_with(middle) ? enough : too_few) = middle;
  }
}

}  // namespace qport::quantizer
