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

// Judgements, which decide only what is reported.
constexpr size_t kFewSamples = 32;
constexpr size_t kMeasuredSamples = 32;  // when no limit is set; a limit is checked on all
constexpr double kPoorDb = 15;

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

Calibration calibrate(Graph graph, const Settings& settings, UsedSamples& samples) {
  const size_t bins = histogram_bins(settings.options.method);
  if (settings.options.equalize) turn_averages_into_layers(graph, settings);
  Calibration calibration(std::move(graph), samples, bins);
  if (settings.per_channel_activations()) return calibration;
  for (const auto reshape : {separate_quantities, split_channels, equalize_ranges}) {
    if (!settings.options.equalize && reshape != separate_quantities) continue;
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

QuantizeResult attempt(const Calibration& calibration, const Settings& settings, const UsedSamples& samples,
                       const Measurer& measurer, const Widening& widening) {
  const Plan plan(calibration.graph, settings, widening);
  Assembly assembly = assemble(calibration, plan, settings);
  QuantizeResult result;
  result.refitted_layers = tune_layers(calibration, settings, samples, assembly);
  result.graph = std::move(assembly.graph);
  remove_dead_code(result.graph);
  verify(result.graph);
  describe_plan(calibration.graph, plan, widening, result);

  const QuantizeOptions& options = settings.options;
  const std::vector<size_t> measured =
      options.min_sqnr || options.max_drop ? samples.indices : samples.spread(kMeasuredSamples);
  const Measurement measurement = measurer.measure(result.graph, measured);
  result.measured_samples = measured.size();
  for (size_t i = 0; i < result.graph.outputs.size(); ++i)
    result.outputs.push_back({result.graph.outputs[i].name, measurement.sqnr_db[i]});
  if (options.max_drop) result.top1_drop = measurement.top1_drop;
  result.limits_hold = (!options.min_sqnr || measurement.worst_db() >= *options.min_sqnr) &&
                       (!options.max_drop || measurement.top1_drop <= options.max_drop);
  return result;
}

void warn_about_result(const QuantizeResult& result) {
  if (result.integer_layers == 0)
    warn("NOTHING WAS QUANTIZED: the model has no convolution or dense layer that can run on integers");
  for (const OutputQuality& output : result.outputs) {
    if (output.sqnr_db >= kPoorDb) continue;
    warn(
        "POOR RESULT: output '{}' is only {:.1f} dB above its quantization noise. Check the preprocessing, "
        "try --min-sqnr {}, "
        "or see where it is lost with `qport compare --report`",
        output.name, output.sqnr_db, kPoorDb + 5);
  }
}

bool has_labels(const UsedSamples& samples) {
  return std::ranges::any_of(samples.indices, [&](size_t index) {
    return std::ranges::any_of(samples.source.labels(index),
                               [](std::optional<int64_t> label) { return label.has_value(); });
  });
}

}  // namespace

QuantizeResult quantize_graph(Graph graph, const Samples& samples, const TargetRules& rules,
                              const QuantizeOptions& options) {
  const Settings settings(rules, options);
  check_float_graph(graph);
  check_keep_float_patterns(graph, options.keep_float);
  require(samples.size() > 0 && !graph.inputs.empty(), "there is nothing to calibrate on");
  UsedSamples usable = {samples, std::vector<size_t>(samples.size()), options.isa};
  std::iota(usable.indices.begin(), usable.indices.end(), 0);
  require(!options.max_drop || has_labels(usable),
          "--max-drop needs labels: give --labels, or put the samples in class folders");

  make_plain(graph);
  const Calibration calibration = calibrate(std::move(graph), settings, usable);
  warn_about_calibration(calibration, Plan(calibration.graph, settings), usable);
  const Measurer measurer(calibration.graph, usable);
  QuantizeResult result = attempt(calibration, settings, usable, measurer, {});
  if (!result.limits_hold) {
    search_widenings(rank_widenings(calibration, settings, measurer), [&](const Widening& widening) {
      QuantizeResult wider = attempt(calibration, settings, usable, measurer, widening);
      const bool holds = wider.limits_hold;
      if (holds || !result.limits_hold) result = std::move(wider);
      return holds;
    });
  }
  warn_about_result(result);
  return result;
}

}  // namespace qport
