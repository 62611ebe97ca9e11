#include "quantizer/measurement.h"

#include "evaluation/running/session_pool.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

void count_top1(const Array& output, const std::vector<std::optional<int64_t>>& labels, Proportion& correct) {
  if (labels.empty()) return;
  const Array scores = dequantize(output);
  const size_t classes = scores.values<float>().size() / labels.size();
  for (size_t row = 0; row < labels.size() && classes > 0; ++row) {
    if (labels[row])
      correct.add(top_class(scores.values<float>().subspan(row * classes, classes)) == labels[row]);
  }
}

// Merged in the samples' order, so that the sums do not depend on the threads.
Measurement summarize(const std::vector<std::vector<OutputDeviation>>& of_samples) {
  Measurement measurement;
  for (size_t output = 0; output < of_samples[0].size(); ++output) {
    OutputDeviation total = of_samples[0][output];
    for (size_t sample = 1; sample < of_samples.size(); ++sample) total.merge(of_samples[sample][output]);
    measurement.sqnr_db.push_back(total.worst_sqnr_db());
  }
  return measurement;
}

}  // namespace

Measurer::Measurer(const Graph& float_graph, const UsedSamples& samples)
    : float_graph_(float_graph), samples_(samples) {
  constexpr size_t kExamples = 4;
  const Probe probe = make_probe(kExamples);
  const bool one_size =
      std::ranges::all_of(probe.inputs, [&](const auto& inputs) { return fits_inputs(float_graph, inputs); });
  for (size_t output = 0; output < float_graph.outputs.size(); ++output) {
    std::vector<Array> examples;
    for (const std::vector<Array>& outputs : probe.expected) examples.push_back(outputs[output]);
    blanks_.emplace_back(one_size ? find_parts(examples) : std::vector<OutputPart>());
  }
}

std::vector<OutputDeviation> Measurer::compare(const std::vector<Array>& expected,
                                               const std::vector<Array>& actual) const {
  std::vector<OutputDeviation> deviations = blanks_;
  for (size_t output = 0; output < deviations.size(); ++output)
    deviations[output].add(expected[output], actual[output]);
  return deviations;
}

Measurement Measurer::measure(const Graph& candidate, const std::vector<size_t>& indices) const {
  SessionPool floats(float_graph_, samples_.isa, indices.size());
  SessionPool candidates(candidate, samples_.isa, indices.size());
  std::vector<std::vector<OutputDeviation>> deviations(indices.size());
  std::vector<Proportion> float_top1(thread_count());
  std::vector<Proportion> candidate_top1(thread_count());
  Progress progress("measuring", indices.size());
  parallel_for(indices.size(), [&](size_t i, size_t worker) {
    const std::vector<Array> inputs = samples_.source.load(indices[i]);
    const std::vector<Array> expected = floats.run(worker, inputs);
    const std::vector<Array> actual = candidates.run(worker, inputs);
    deviations[i] = compare(expected, actual);
    count_top1(expected[0], samples_.source.labels(indices[i]), float_top1[worker]);
    count_top1(actual[0], samples_.source.labels(indices[i]), candidate_top1[worker]);
    progress.advance();
  });
  Measurement measurement = summarize(deviations);
  for (size_t worker = 1; worker < float_top1.size(); ++worker) {
    float_top1[0].merge(float_top1[worker]);
    candidate_top1[0].merge(candidate_top1[worker]);
  }
  if (float_top1[0].trials > 0) measurement.top1_drop = float_top1[0].percent() - candidate_top1[0].percent();
  return measurement;
}

Measurer::Probe Measurer::make_probe(size_t count) const {
  const std::vector<size_t> indices = samples_.spread(count);
  Probe probe;
  probe.inputs.resize(indices.size());
  probe.expected.resize(indices.size());
  SessionPool sessions(float_graph_, samples_.isa, indices.size());
  parallel_for(indices.size(), [&](size_t i, size_t worker) {
    probe.inputs[i] = samples_.source.load(indices[i]);
    probe.expected[i] = sessions.run(worker, probe.inputs[i]);
  });
  return probe;
}

Measurement Measurer::measure(const Graph& candidate, const Probe& probe) const {
  SessionPool sessions(candidate, samples_.isa, probe.inputs.size());
  std::vector<std::vector<OutputDeviation>> deviations(probe.inputs.size());
  parallel_for(deviations.size(), [&](size_t i, size_t worker) {
    deviations[i] = compare(probe.expected[i], sessions.run(worker, probe.inputs[i]));
  });
  return summarize(deviations);
}

}  // namespace qport::quantizer
