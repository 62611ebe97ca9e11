#include "quantizer/mixed_precision.h"

#include <map>

#include "ir/rewriter.h"
#include "passes/attention.h"
#include "quantizer/probe.h"
#include "quantizer/scales/encodings.h"
#include "quantizer/weights/mean_error.h"
#include "support/messages.h"

namespace qport::quantizer {
namespace {

// The refit removes part of the weights' error, and a float layer costs far more than a 16-bit tensor. A
// judgement.
constexpr double kWeightHarmShare = 0.25;

// Ranking runs the graph once for each tensor and sample, so it takes few: fewest where each gives many
// values.
size_t probe_sample_count(const Graph& graph) {
  constexpr int64_t kValuesOfMap = 1 << 15;
  int64_t values = 0;
  for (const Port& port : graph.outputs) values += graph.type(port.tensor).elements();
  return values >= kValuesOfMap ? 2 : 4;
}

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

void round_tensors(Graph& graph, const std::vector<TensorId>& tensors, Encodings& encodings) {
  rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
    const auto is_rounded = [&](TensorId id) { return std::ranges::count(tensors, id) > 0; };
    if (std::ranges::none_of(node.inputs, is_rounded)) return std::nullopt;
    std::vector<TensorId> inputs = node.inputs;
    for (TensorId& input : inputs) {
      if (is_rounded(input)) input = edit.convert(edit.convert(input, encodings.of(input)), {});
    }
    return edit.add(node.op, inputs, encoding_of(edit.type(node.output)));
  });
}

// The filter's mean error is left out, since bias correction removes it.
void round_first_filter(Graph& graph, const Calibration& calibration, const LayerWeights& weights,
                        const Quantization& source) {
  Node& layer = graph.nodes.front();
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
}

// What each rounding costs alone in the float network.
struct Harms {
  Harms(const Calibration& calibration, const Plan& plan, const Settings& settings,
        const UsedSamples& samples)
      : families(tensor_families(calibration.graph, plan)),
        of_tensors(calibration.graph.tensors.size()),
        of_filters(calibration.graph.nodes.size()) {
    const Graph& graph = calibration.graph;
    std::erase_if(families, [&](const std::vector<TensorId>& family) {
      return plan.tensors[family.front()].dtype == DataType::QS16;
    });
    std::vector<std::vector<const std::vector<TensorId>*>> first_read_by(graph.nodes.size());
    for (const std::vector<TensorId>& family : families) {
      std::set<size_t> readers;
      for (const TensorId id : family)
        readers.insert(calibration.uses.consumers(id).begin(), calibration.uses.consumers(id).end());
      if (!readers.empty()) first_read_by[*readers.begin()].push_back(&family);
    }
    Encodings encodings(calibration, plan, settings);
    Probe probe(graph, samples, probe_sample_count(graph));
    Progress progress("ranking tensors", graph.nodes.size());
    for (size_t index = 0; index < graph.nodes.size(); ++index, progress.advance()) {
      for (const std::vector<TensorId>* family : first_read_by[index]) {
        const double harm =
            probe.harm_of(index, [&](Graph& tail) { round_tensors(tail, *family, encodings); });
        for (const TensorId id : *family) of_tensors[id] = harm;
      }
      const Node& node = graph.nodes[index];
      if (!is_layer(node.op) || !plan.nodes[index].integer) continue;
      const Quantization source = encodings.of(node.inputs[kSource]).quant;
      const LayerWeights weights(graph, node, source, plan.nodes[index].filter_type,
                                 settings.per_channel_filter(node));
      of_filters[index] =
          probe.harm_of(index, [&](Graph& tail) { round_first_filter(tail, calibration, weights, source); });
    }
  }

  std::vector<std::vector<TensorId>> families;  // those that could be wider
  std::vector<double> of_tensors;
  std::vector<double> of_filters;  // by node
};

}  // namespace

Widening with_coarse_scores_in_float(const Calibration& calibration, const Settings& settings,
                                     Widening widening) {
  // Only the highest scores of a row matter, yet all set the range. This width gives 8 bits a step of 0.5,
  // which moves a share by up to 28%. One block of DINOv2 has twice that, and cost 0.6 dB on calibration
  // images.
  constexpr float kWidestScores = 128;
  if (settings.rules.float_layer_results) return widening;  // they are not rounded there
  for (const passes::Attention& attention : passes::find_attentions(calibration.graph, calibration.uses)) {
    if (calibration.tensor_range(calibration.graph.nodes[attention.scores].output).width() > kWidestScores)
      widening.float_layers.insert(attention.scores);
  }
  return widening;
}

std::vector<Widening> rank_widenings(const Calibration& calibration, const Settings& settings,
                                     const UsedSamples& samples) {
  const Graph& graph = calibration.graph;
  const Plan plan(graph, settings);
  const Harms harms(calibration, plan, settings, samples);
  const bool has_16_bits = std::ranges::count(settings.rules.activation_types, DataType::QS16) > 0;

  std::multimap<double, Widening, std::greater<>> by_harm;
  for (const std::vector<TensorId>& family : harms.families) {
    if (has_16_bits)
      by_harm.emplace(harms.of_tensors[family.front()],
                      Widening{.wide_tensors = {family.begin(), family.end()}});
  }
  // Without 16 bits, a tensor is spared only when the layers on both sides of it are float.
  const auto harm_of_layer = [&](size_t index, bool with_tensors) {
    const Node& node = graph.nodes[index];
    return kWeightHarmShare * harms.of_filters[index] +
           (with_tensors ? harms.of_tensors[node.inputs[kSource]] + harms.of_tensors[node.output] : 0);
  };
  std::vector<size_t> layers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (is_layer(graph.nodes[index].op) && plan.nodes[index].integer) layers.push_back(index);
  }
  // With every layer in float, nothing would have been quantized.
  if (!layers.empty())
    layers.erase(
        std::ranges::min_element(layers, {}, [&](size_t index) { return harm_of_layer(index, true); }));
  for (const size_t index : layers)
    by_harm.emplace(harm_of_layer(index, !has_16_bits), Widening{.float_layers = {index}});

  const auto ranked = std::views::values(by_harm);
  return {ranked.begin(), ranked.end()};
}

Widening first_widenings(const std::vector<Widening>& ranked, size_t count) {
  Widening together;
  for (const Widening& item : std::span(ranked).first(count)) {
    together.wide_tensors.insert(item.wide_tensors.begin(), item.wide_tensors.end());
    together.float_layers.insert(item.float_layers.begin(), item.float_layers.end());
  }
  return together;
}

std::optional<size_t> fewest_widenings(size_t most, const std::function<bool(size_t count)>& are_enough) {
  // Each trial measures the whole model, so the steps are long and the bisection stops within a quarter.
  constexpr size_t kGrowth = 4;
  constexpr size_t kCloseEnough = 4;
  size_t too_few = 0;
  size_t enough = std::min(kGrowth, most);
  while (enough > too_few && !are_enough(enough)) {
    too_few = enough;
    enough = std::min(enough * kGrowth, most);
  }
  if (enough == too_few) return std::nullopt;
  while (enough - too_few > std::max<size_t>(enough / kCloseEnough, 1)) {
    const size_t middle = (too_few + enough) / 2;
    (are_enough(middle) ? enough : too_few) = middle;
  }
  return enough;
}

}  // namespace qport::quantizer
