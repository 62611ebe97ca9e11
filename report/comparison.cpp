#include "report/comparison.h"

#include <algorithm>

#include "evaluation/running/latency.h"
#include "report/diagnosis.h"
#include "report/layer_analysis.h"
#include "report/verdict.h"

namespace qport {
namespace {

constexpr double kSecondsForLatency = 0.2;

ModelResult describe_model(const ComparedModel& model) {
  return {.name = model.name,
          .format = model.format,
          .form = model.form,
          .target = model.graph.target,
          .precision = precision_of(model.graph),
          .bytes = model.bytes,
          .preprocessing = model.samples.preprocessing()};
}

std::vector<ChangedSample> changed_samples(const Examiner& examiner, const ComparedModel& model,
                                           const Measurement& measured) {
  const std::vector<SampleAnswers> answers = examiner.answers(model.examinee(), measured.changed);
  std::vector<ChangedSample> samples;
  for (size_t index = 0; index < answers.size(); ++index) {
    const auto [row, sqnr_db] = measured.changed[index];
    ChangedSample& sample = samples.emplace_back(ChangedSample{
        model.samples.row_name(row), model.samples.picture_of(row), answers[index].input, sqnr_db});
    if (examiner.task().task) sample.shown = examiner.task().task->illustrate(answers[index]);
  }
  return samples;
}

}  // namespace

bool Comparison::limits_hold() const {
  return std::ranges::all_of(models, [](const ModelResult& model) { return model.missed_limits.empty(); });
}

Comparison compare_models(const std::vector<ComparedModel>& models, const CompareOptions& options) {
  const ComparedModel& reference = models.front();
  const Batches batches = options.batches.value_or(all_batches(reference.samples));
  const Examiner examiner(reference.examinee(), batches, options.task, options.isa);
  require_measurable(examiner.task(), options.limits);
  std::vector<Examinee> others;
  for (const ComparedModel& model : std::span(models).subspan(1)) others.push_back(model.examinee());
  const std::vector<Measurement> measurements = examiner.measure(others, batches);

  Comparison comparison{.samples = measurements.front().samples, .task = examiner.task()};
  for (size_t index = 0; index < models.size(); ++index) {
    const ComparedModel& model = models[index];
    ModelResult& result = comparison.models.emplace_back(describe_model(model));
    Session session(model.graph, {.threads = 1, .isa = options.isa});
    result.latency_ms = measure_latency(session, {}, kSecondsForLatency).min_ms;
    comparison.isa = session.isa();
    if (index == 0) continue;
    result.measured = measurements[index - 1];
    result.changed = changed_samples(examiner, model, result.measured);
    if (result.measured.worst_sqnr_db() < kExactDb)
      result.analysis = analyze_layers(reference, model, result.measured.outputs, batches, options.isa);
    judge(result, options.limits);
  }
  comparison.findings = diagnose(models, comparison, examiner, batches);
  conclude(comparison);
  return comparison;
}

}  // namespace qport
