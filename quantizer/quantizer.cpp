#include "quantizer/quantizer.h"

#include <cmath>

#include "ir/verifier.h"
#include "quantizer/mixed_precision.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/scales/range_methods.h"
#include "quantizer/weights/tuning.h"
#include "support/messages.h"

namespace qport {
namespace {

using namespace quantizer;

constexpr size_t kFewSamples = 24;  // a judgement, which decides only what is reported

void check_float_graph(const Graph& graph) {
  verify(graph);
  require(!has_quantized_tensors(graph),
          "the model is already quantized; `qport convert` keeps its scales, and `qport quantize` needs the "
          "float model");
  for (const Node& node : graph.nodes) {
    if (!is_layer(node.op)) continue;
    for (const LayerInput operand : {kFilter, kBias}) {
      const auto values = graph.constant(node.inputs[operand])->values<float>();
      require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
              "{}: its weights hold NaN or infinity, so the float model is already broken", describe(node));
    }
  }
}

// Layouts are a matter for the finished model's ports.
void make_plain(Graph& graph) {
  for (Tensor& tensor : graph.tensors) {
    tensor.type.layout = {};
    if (tensor.value) tensor.value = tensor.value->in_layout({});
  }
}

Calibration calibrate(Graph graph, const Settings& chosen, UsedSamples& samples) {
  // The graph is reshaped as if nothing were kept in float. Keeping a node then only takes roundings away.
  QuantizeOptions options = chosen.options;
  options.keep_float.clear();
  const Settings settings(chosen.rules, options);
  const size_t bins = histogram_bins(settings.options.method);
  if (settings.options.equalize) turn_averages_into_layers(graph, settings);
  if (settings.options.equalize) balance_attention(graph, settings, samples, bins);
  if (options.equalize && !options.fast && !options.per_tensor)
    repeat_sensitive_channels(graph, settings, samples, bins);
  Calibration calibration(std::move(graph), samples, bins);
  std::vector steps = {&bound_constants};
  if (!settings.per_channel_activations()) steps.push_back(separate_quantities);
  if (!settings.per_channel_activations() && settings.options.equalize)
    steps.insert(steps.end(), {centre_channels, equalize_at_float_borders, split_channels, equalize_ranges});
  if (options.equalize && !options.fast && !options.per_tensor) steps.push_back(split_first_tail);
  for (const auto reshape : steps) {
    std::optional<Graph> reshaped = reshape(calibration, settings);
    if (!reshaped) continue;
    calibration.statistics = {};  // so that two sets are never held at once
    calibration = Calibration(std::move(*reshaped), samples, bins);
  }
  return calibration;
}

void warn_about_calibration(const Calibration& calibration, const Plan& plan, const UsedSamples& samples) {
  const Graph& graph = calibration.graph;
  const Shape& first_input = graph.shape(graph.inputs[0].tensor);
  const size_t seen = samples.indices.size() * (first_input.size() > 1 ? first_input[0] : 1);
  if (seen < kFewSamples) {
    warn(
        "calibration has only {} sample(s), so real inputs are likely to fall outside its ranges; give it "
        "about 100",
        seen);
  }
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> dead;
  for (TensorId id = 0; id < graph.tensors.size(); ++id) {
    const auto always_zero = [&](ChannelId channel) {
      return calibration.statistics[channel].range.width() == 0;
    };
    const bool is_measured =
        plan.tensors[id].has_codes && graph.constant(id) == nullptr && graph.type(id).elements() > 0;
    if (is_measured && std::ranges::all_of(calibration.channels.of(id), always_zero))
      dead.push_back("'" + graph.tensors[id].name + "'");
  }
  if (dead.empty()) return;
  warn(
      "{} tensor(s) were zero for every calibration sample, and will stay near zero for any input: {}. Check "
      "the samples and "
      "their preprocessing",
      dead.size(), join(std::span(dead).first(std::min(dead.size(), kMostNamed))));
}

// What the plan leaves in float or widens, and how much of the work that is.
void describe_plan(const Graph& graph, const Plan& plan, const Widening& widening, QuantizeResult& result) {
  double all_work = 0;
  double wide_work = 0;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const auto work = static_cast<double>(multiply_accumulates(graph, node));
    const bool integer = plan.nodes[index].integer;
    all_work += work;
    if (!integer || plan.tensors[node.inputs[0]].dtype == DataType::QS16) wide_work += work;
    if (!is_layer(node.op)) continue;
    if (integer) ++result.integer_layers;
    if (!integer) result.float_layers.push_back(node.name);
    if (widening.float_layers.contains(index)) result.widened.push_back({node.name, DataType::F32});
  }
  for (const TensorId id : widening.wide_tensors) {
    if (plan.tensors[id].has_codes) result.widened.push_back({graph.tensors[id].name, DataType::QS16});
  }
  result.wide_mac_share = all_work > 0 ? wide_work / all_work : 0;
}

// The integer graph for one choice of widenings.
class Attempt {
 public:
  Attempt(const Calibration& calibration, const Settings& settings, Widening widening)
      : calibration_(&calibration),
        settings_(&settings),
        widening_(with_coarse_scores_in_float(calibration, settings, std::move(widening))),
        plan_(calibration.graph, settings, widening_),
        assembly_(assemble(calibration, plan_, settings)) {}

  void tune(const UsedSamples& samples) { tune_layers(*calibration_, *settings_, samples, assembly_); }

  // Far quicker than tuning. Weights suit only the source codes that they were made for, so the other layers
  // keep their plain rounding.
  void reuse_tuning(const Attempt& tuned) {
    const Graph& theirs = tuned.assembly_.graph;
    for (Assembly::Layer& layer : assembly_.layers) {
      const auto twin =
          std::ranges::find(tuned.assembly_.layers, layer.float_node, &Assembly::Layer::float_node);
      if (twin == tuned.assembly_.layers.end() || twin->filter_type != layer.filter_type) continue;
      const std::vector<TensorId>& operands = theirs.nodes[twin->node].inputs;
      if (theirs.type(operands[kSource]) !=
          assembly_.graph.type(assembly_.graph.nodes[layer.node].inputs[kSource]))
        continue;
      assembly_.set_weights(layer, {*theirs.constant(operands[kFilter]), *theirs.constant(operands[kBias])});
      layer.refitted = twin->refitted;
    }
  }

  QuantizeResult finish(const LimitCheck& limits_hold) const {
    QuantizeResult result = {.graph = assembly_.graph};
    result.refitted_layers =
        static_cast<int>(std::ranges::count(assembly_.layers, true, &Assembly::Layer::refitted));
    remove_dead_code(result.graph);
    verify(result.graph);
    describe_plan(calibration_->graph, plan_, widening_, result);
    result.limits_hold = !limits_hold || limits_hold(result.graph);
    return result;
  }

 private:
  const Calibration* calibration_;
  const Settings* settings_;
  Widening widening_;
  Plan plan_;
  Assembly assembly_;
};

// Trials reuse the layers that are tuned already. Tuning afresh does better than that, so it is tried once at
// the end, with half of the widenings that were found to be enough.
QuantizeResult widen_until(const LimitCheck& limits_hold, const Calibration& calibration,
                           const Settings& settings, const UsedSamples& samples, const Attempt& tuned) {
  const std::vector<Widening> ranked = rank_widenings(calibration, settings, samples);
  std::optional<QuantizeResult> best;
  const std::optional<size_t> enough = fewest_widenings(ranked.size(), [&](size_t count) {
    Attempt trial(calibration, settings, first_widenings(ranked, count));
    trial.reuse_tuning(tuned);
    QuantizeResult result = trial.finish(limits_hold);
    if (!result.limits_hold) return false;
    best = std::move(result);
    return true;
  });
  if (enough && (*enough == 1 || settings.options.fast)) return *best;
  Attempt last(calibration, settings, first_widenings(ranked, enough ? *enough / 2 : ranked.size()));
  last.tune(samples);
  QuantizeResult result = last.finish(limits_hold);
  return result.limits_hold || !best ? result : *best;
}

}  // namespace

QuantizeResult quantize_graph(Graph graph, const Samples& samples, const TargetRules& rules,
                              const QuantizeOptions& options, const LimitCheck& limits_hold) {
  const Settings settings(rules, options);
  check_float_graph(graph);
  check_keep_float_patterns(graph, options.keep_float);
  require(samples.size() > 0 && !graph.inputs.empty(), "there is nothing to calibrate on");
  UsedSamples usable = {samples, std::vector<size_t>(samples.size()), options.isa};
  std::iota(usable.indices.begin(), usable.indices.end(), 0);

  make_plain(graph);
  const Calibration calibration = calibrate(std::move(graph), settings, usable);
  warn_about_calibration(calibration, Plan(calibration.graph, settings), usable);
  Attempt plain(calibration, settings, {});
  plain.tune(usable);
  QuantizeResult result = plain.finish(limits_hold);
  if (!result.limits_hold) result = widen_until(limits_hold, calibration, settings, usable, plain);
  if (result.integer_layers == 0)
    warn("NOTHING WAS QUANTIZED: the model has no convolution or dense layer that can run on integers");
  return result;
}

}  // namespace qport
