#include "report/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "evaluation/running/latency.h"
#include "report/diagnosis.h"
#include "report/layer_analysis.h"
#include "report/scoring.h"
#include "report/verdict.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr double kSecondsForLatency = 0.2;

void require_same_outputs(const ComparedModel& reference, const ComparedModel& other) {
  require(other.graph.outputs.size() == reference.graph.outputs.size(),
          "{} has {} output(s), but {} has {}; compare models made from one source, with the same --outputs",
          other.name, other.graph.outputs.size(), reference.name, reference.graph.outputs.size());
  for (size_t index = 0; index < other.graph.outputs.size(); ++index) {
    const Shape& expected = reference.graph.shape(reference.graph.outputs[index].tensor);
    const Shape& actual = other.graph.shape(other.graph.outputs[index].tensor);
    require(same_but_for_unit_axes(expected, actual),
            "the output '{}' is {} in {}, but {} in {}; compare models made from one source, with the same "
            "--input-shape",
            reference.graph.outputs[index].name, to_string(expected), reference.name, to_string(actual),
            other.name);
  }
}

ModelResult describe_model(const ComparedModel& model) {
  const bool exported = model.format == "nnapi" || model.format == "hiai";
  return {.name = model.name,
          .format = model.format,
          .target = exported ? model.format : model.graph.target,
          .precision = describe_precision(model.graph),
          .bytes = model.bytes,
          .preprocessing = model.samples.preprocessing()};
}

}  // namespace

void ClassScores::merge(const ClassScores& other) {
  top1.merge(other.top1);
  top5.merge(other.top5);
  agreement.merge(other.agreement);
  lost += other.lost;
  gained += other.gained;
  one_above.merge(other.one_above);
  one_below.merge(other.one_below);
}

double ClassScores::drop() const { return Proportion{lost - gained, top1.trials}.percent(); }

// Both models saw the same samples, so only those on which they differ add uncertainty. Agresti and Min's
// half a sample in each cell keeps the margin above zero when there are none.
double ClassScores::drop_margin() const {
  const auto samples = static_cast<double>(top1.trials + 2);
  const auto net = static_cast<double>(lost - gained);
  return 100 * kZ95 * std::sqrt(static_cast<double>(lost + gained + 1) - net * net / samples) / samples;
}

double ModelResult::worst_sqnr_db() const {
  double worst = kIdenticalDb;
  for (const OutputResult& output : outputs) worst = std::min(worst, output.deviation.worst_sqnr_db());
  return worst;
}

bool Comparison::limits_hold() const {
  return std::ranges::all_of(models, [](const ModelResult& model) { return model.missed_limits.empty(); });
}

std::string describe_precision(const Graph& graph) {
  std::map<std::pair<int, int>, int64_t> work;  // by the bits of a layer's source and filter
  for (const Node& node : graph.nodes) {
    if (!is_layer(node.op) || !graph.type(node.inputs[kSource]).quantized()) continue;
    const auto bits = [&](LayerInput operand) { return info(graph.type(node.inputs[operand]).dtype).bits; };
    work[{bits(kSource), bits(kFilter)}] += multiply_accumulates(graph, node);
  }
  if (work.empty()) return has_quantized_tensors(graph) ? "mixed" : "float";
  const auto [source, filter] =
      std::ranges::max_element(work, {}, [](const auto& entry) { return entry.second; })->first;
  return source == filter ? text("int{}", source) : text("int{}, {}-bit weights", source, filter);
}

Comparison compare_models(const std::vector<ComparedModel>& models, const CompareOptions& options) {
  const ComparedModel& reference = models.front();
  require(!options.max_drop || reference.samples.has_labels(),
          "--max-drop needs labels; give --labels, or a folder with a subfolder for each class");
  Comparison comparison{.samples = reference.samples.rows()};
  for (const ComparedModel& model : models) {
    require_same_outputs(reference, model);
    ModelResult& result = comparison.models.emplace_back(describe_model(model));
    Session session(model.graph, {.threads = 1, .isa = options.isa});
    result.latency_ms = measure_latency(session, {}, kSecondsForLatency).min_ms;
    comparison.isa = session.isa();
  }
  score_outputs(models, options.isa, comparison.models);
  for (size_t index = 1; index < models.size(); ++index) {
    ModelResult& result = comparison.models[index];
    if (result.worst_sqnr_db() < kExactDb) {
      result.analysis = analyze_layers(reference, models[index], result.outputs, options.isa);
    }
    judge(result, options);
  }
  comparison.findings = diagnose(models, comparison, options.isa);
  conclude(comparison);
  return comparison;
}

}  // namespace qport
