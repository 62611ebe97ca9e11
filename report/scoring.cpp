#include "report/scoring.h"

#include <algorithm>
#include <tuple>

#include "evaluation/running/session_pool.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

constexpr size_t kChangedSamples = 8;
constexpr size_t kExampleRuns = 4;
constexpr size_t kMostOutputsOfSegmenter = 2;  // a detector's many heads are maps too, but not of classes

struct Change {
  int64_t row = 0;
  double sqnr_db = 0;
  std::optional<int64_t> label;
  std::optional<int64_t> expected;
  std::optional<int64_t> actual;

  auto rank() const { return std::tuple(expected == actual, sqnr_db, row); }
};

// What one worker has seen of one model.
struct Tally {
  ClassScores classes;
  std::vector<OutputResult> outputs;
  std::vector<Change> changes;

  void note(const Change& change) {
    if (change.sqnr_db == kIdenticalDb) return;
    changes.insert(std::ranges::upper_bound(changes, change.rank(), {}, &Change::rank), change);
    changes.resize(std::min(changes.size(), kChangedSamples));
  }

  void merge(const Tally& other) {
    classes.merge(other.classes);
    for (size_t index = 0; index < outputs.size(); ++index) {
      outputs[index].deviation.merge(other.outputs[index].deviation);
      outputs[index].map.merge(other.outputs[index].map);
    }
    for (const Change& change : other.changes) note(change);
  }
};

// One row's share of an output. An output without the batch's axis belongs to every row.
Array row_of(const Array& output, int64_t row, int64_t batch) {
  if (batch == 1 || output.shape().empty() || output.shape().front() % batch != 0) return output;
  TensorType type = output.type();
  type.shape.front() /= batch;
  return Array::borrow(type, output.bytes().subspan(row * type.bytes(), type.bytes()));
}

void score_classes(std::span<const float> expected, std::span<const float> actual, Change& change,
                   ClassScores& scores) {
  change.expected = top_class(expected);
  change.actual = top_class(actual);
  scores.agreement.add(change.expected == change.actual);
  if (!change.label) return;
  const bool right = in_top_k(actual, *change.label, 1);
  const bool was_right = in_top_k(expected, *change.label, 1);
  scores.top1.add(right);
  scores.top5.add(in_top_k(actual, *change.label, 5));
  scores.lost += was_right && !right ? 1 : 0;
  scores.gained += right && !was_right ? 1 : 0;
  scores.one_above.add(change.actual == *change.label + 1);
  scores.one_below.add(change.actual == *change.label - 1);
}

// Returns the SQNR of the row's worst part.
double score_output(const Array& expected, const Array& actual, OutputResult& output) {
  OutputDeviation deviation(output.deviation.parts);
  deviation.add(expected, actual);
  output.deviation.merge(deviation);
  if (output.map_rule) output.map.add(*output.map_rule, expected, actual);
  return deviation.worst_sqnr_db();
}

class Scorer {
 public:
  Scorer(const std::vector<ComparedModel>& models, const std::string& isa)
      : models_(models),
        samples_(models.front().samples),
        classifier_(class_count(models.front().graph).has_value()) {
    for (const ComparedModel& model : models) pools_.emplace_back(model.graph, isa, samples_.size());
    std::vector<Tally> blank(models.size(), {.outputs = describe_outputs()});
    blank.front().outputs.clear();
    tallies_.assign(thread_count(), blank);
  }

  void score(size_t index, size_t worker) {
    const std::vector<Array> inputs = samples_.load(index);
    const std::vector<Array> expected = run(0, worker, inputs);
    score_batch(index, expected, expected, tallies_[worker].front());
    for (size_t model = 1; model < models_.size(); ++model) {
      std::vector<Array> actual =
          run(model, worker, shares_inputs(model) ? inputs : models_[model].samples.load(index));
      for (size_t output = 0; output < actual.size(); ++output) {
        actual[output] = actual[output].reshaped(expected[output].shape());
      }
      score_batch(index, expected, actual, tallies_[worker][model]);
    }
  }

  void finish(size_t model, ModelResult& result) const {
    Tally total = tallies_.front()[model];
    for (size_t worker = 1; worker < tallies_.size(); ++worker) total.merge(tallies_[worker][model]);
    if (classifier_) result.classes = total.classes;
    result.outputs = std::move(total.outputs);
    const auto named = [&](std::optional<int64_t> label) { return label ? samples_.class_name(*label) : ""; };
    for (const Change& change : total.changes) {
      result.changed.push_back({samples_.row_name(change.row), samples_.picture_of(change.row),
                                change.sqnr_db, named(change.label), named(change.expected),
                                named(change.actual)});
    }
  }

 private:
  std::vector<Array> run(size_t model, size_t worker, const std::vector<Array>& inputs) {
    std::vector<Array> outputs =
        within(models_[model].name, [&] { return pools_[model].run(worker, inputs); });
    std::ranges::transform(outputs, outputs.begin(), plain_values);
    return outputs;
  }

  bool shares_inputs(size_t model) const {
    const auto input_types = [](const Graph& graph) {
      std::vector<TensorType> types;
      for (const Port& port : graph.inputs) types.push_back(graph.type(port.tensor));
      return types;
    };
    return models_[model].samples.preprocessing() == samples_.preprocessing() &&
           input_types(models_[model].graph) == input_types(models_.front().graph);
  }

  // A few runs of the reference tell how each output is to be judged.
  std::vector<OutputResult> describe_outputs() {
    const Graph& graph = models_.front().graph;
    std::vector<std::vector<Array>> examples(graph.outputs.size());
    for (const size_t index : spread_indices(samples_.size(), kExampleRuns)) {
      const std::vector<Array> outputs = run(0, 0, samples_.load(index));
      for (size_t output = 0; output < outputs.size(); ++output) examples[output].push_back(outputs[output]);
    }
    std::vector<OutputResult> results;
    for (size_t output = 0; output < examples.size(); ++output) {
      const Array& example = examples[output].front();
      OutputResult& result = results.emplace_back(OutputResult{.name = graph.outputs[output].name,
                                                               .shape = example.shape(),
                                                               .integers = example.dtype() != DataType::F32});
      if (!result.integers) result.deviation = OutputDeviation(find_parts(examples[output]));
      if (result.integers || (examples.size() <= kMostOutputsOfSegmenter && result.deviation.parts.empty())) {
        result.map_rule = find_class_map(graph.shape(graph.inputs.front().tensor), example);
      }
    }
    return results;
  }

  void score_batch(size_t index, const std::vector<Array>& expected, const std::vector<Array>& actual,
                   Tally& tally) const {
    const std::vector<std::optional<int64_t>> labels = samples_.labels(index);
    const int64_t batch = samples_.batch();
    for (int64_t row = 0; row < samples_.rows_in(index); ++row) {
      Change change{.row = static_cast<int64_t>(index) * batch + row, .sqnr_db = kIdenticalDb};
      if (!labels.empty()) change.label = labels[row];
      if (classifier_) {
        score_classes(row_of(expected.front(), row, batch).values<float>(),
                      row_of(actual.front(), row, batch).values<float>(), change, tally.classes);
      }
      for (size_t output = 0; output < tally.outputs.size(); ++output) {
        const double sqnr_db = score_output(row_of(expected[output], row, batch),
                                            row_of(actual[output], row, batch), tally.outputs[output]);
        change.sqnr_db = std::min(change.sqnr_db, sqnr_db);
      }
      tally.note(change);
    }
  }

  const std::vector<ComparedModel>& models_;
  const SampleSet& samples_;
  bool classifier_;
  std::vector<SessionPool> pools_;
  std::vector<std::vector<Tally>> tallies_;  // by worker, then by model
};

}  // namespace

void score_outputs(const std::vector<ComparedModel>& models, const std::string& isa,
                   std::vector<ModelResult>& results) {
  Scorer scorer(models, isa);
  const SampleSet& samples = models.front().samples;
  Progress progress("comparing", samples.size());
  parallel_for(samples.size(), [&](size_t index, size_t worker) {
    within(samples.name(index), [&] { scorer.score(index, worker); });
    progress.advance();
  });
  for (size_t model = 0; model < models.size(); ++model) scorer.finish(model, results[model]);
}

}  // namespace qport
