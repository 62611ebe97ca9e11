#include "evaluation/verdict/examiner.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

constexpr size_t kExampleBatches = 4;
constexpr size_t kMostChangedRows = 8;
constexpr size_t kMostRememberedBytes = size_t{256} << 20;

// One row's share of an array. One without the batch's axis belongs to every row.
Array row_of(const Array& values, int64_t row, int64_t batch) {
  if (batch == 1 || values.shape().empty() || values.shape().front() % batch != 0) return values;
  TensorType type = values.type();
  type.shape.front() /= batch;
  return Array::copy_of(type, values.bytes().subspan(row * type.bytes(), type.bytes()));
}

void require_same_outputs(const Examinee& reference, const Examinee& other) {
  const std::vector<Port>& ports = reference.graph->outputs;
  require(other.graph->outputs.size() == ports.size(),
          "{} has {} output(s), but {} has {}; compare models made from one source, with the same --outputs",
          other.name, other.graph->outputs.size(), reference.name, ports.size());
  for (size_t index = 0; index < ports.size(); ++index) {
    const Shape& expected = reference.graph->shape(ports[index].tensor);
    const Shape& actual = other.graph->shape(other.graph->outputs[index].tensor);
    require(same_but_for_unit_axes(expected, actual),
            "the output '{}' is {} in {}, but {} in {}; compare models made from one source, with the same "
            "--input-shape",
            ports[index].name, to_string(expected), reference.name, to_string(actual), other.name);
  }
}

bool takes_same_inputs(const Examinee& first, const Examinee& second) {
  const auto same_type = [&](const Port& one, const Port& other) {
    return first.graph->type(one.tensor) == second.graph->type(other.tensor);
  };
  return first.samples->preprocessing() == second.samples->preprocessing() &&
         std::ranges::equal(first.graph->inputs, second.graph->inputs, same_type);
}

void order_like(const std::vector<Port>& model, std::vector<Port>& ports) {
  if (ports.size() != model.size()) return;
  std::vector<std::optional<Port>> ordered(ports.size());
  for (size_t index = 0; index < model.size(); ++index) {
    const auto namesake = std::ranges::find(ports, model[index].name, &Port::name);
    if (namesake == ports.end()) continue;
    ordered[index] = *namesake;
    ports.erase(namesake);
  }
  const std::vector<Port> others = std::exchange(ports, {});
  auto next = others.begin();
  for (const std::optional<Port>& port : ordered) ports.push_back(port ? *port : *next++);
}

}  // namespace

// The sessions of one pass over the samples.
class Examiner::Runs {
 public:
  Runs(const Examiner& examiner, std::span<const Examinee> models, size_t batches)
      : reference_(examiner.reference_), remembered_(examiner.remembered_), models_(models) {
    pools_.try_emplace(reference_.graph, *reference_.graph, examiner.isa_, batches);
    for (const Examinee& model : models)
      pools_.try_emplace(model.graph, *model.graph, examiner.isa_, batches);
  }

  ReferenceRun run_reference(size_t batch, size_t worker) {
    if (const auto known = remembered_.find(batch); known != remembered_.end()) return known->second;
    const std::vector<Array> inputs = reference_.samples->load(batch);
    return {inputs, run(reference_, worker, inputs)};
  }

  // For each model, the answers to each row of the batch.
  std::vector<std::vector<SampleAnswers>> answer(size_t batch, size_t worker) {
    return within(reference_.samples->name(batch), [&] {
      const auto [inputs, expected] = run_reference(batch, worker);
      std::vector<std::vector<SampleAnswers>> answers;
      for (const Examinee& model : models_) {
        std::vector<Array> actual = expected;
        if (!takes_same_inputs(reference_, model)) {
          actual = run(model, worker, model.samples->load(batch));
        } else if (model.graph != reference_.graph) {
          actual = run(model, worker, inputs);
        }
        answers.push_back(split_rows(batch, dequantize(inputs.front()), expected, actual));
      }
      return answers;
    });
  }

 private:
  std::vector<Array> run(const Examinee& model, size_t worker, const std::vector<Array>& inputs) {
    std::vector<Array> outputs =
        within(model.name, [&] { return pools_.at(model.graph).run(worker, inputs); });
    std::ranges::transform(outputs, outputs.begin(), dequantize);
    return outputs;
  }

  std::vector<SampleAnswers> split_rows(size_t batch, const Array& input, const std::vector<Array>& expected,
                                        const std::vector<Array>& actual) const {
    const int64_t size = reference_.samples->batch();
    std::vector<SampleAnswers> rows;
    for (int64_t row = 0; row < reference_.samples->rows_in(batch); ++row) {
      SampleAnswers& sample = rows.emplace_back(
          SampleAnswers{static_cast<int64_t>(batch) * size + row, row_of(input, row, size)});
      for (size_t output = 0; output < expected.size(); ++output) {
        require(same_but_for_unit_axes(expected[output].shape(), actual[output].shape()),
                "at this size one model's output is {}, and the other's {}",
                to_string(expected[output].shape()), to_string(actual[output].shape()));
        sample.expected.push_back(row_of(expected[output], row, size));
        sample.actual.push_back(row_of(actual[output].reshaped(expected[output].shape()), row, size));
      }
    }
    return rows;
  }

  const Examinee& reference_;
  const std::map<size_t, ReferenceRun>& remembered_;
  std::span<const Examinee> models_;
  std::map<const Graph*, SessionPool> pools_;
};

struct Examiner::SampleRecord {
  ChangedRow change;
  std::vector<OutputDeviation> deviations;
  std::vector<Proportion> equal;
  SampleOutcome outcome;
};

Batches all_batches(const Samples& samples) { return spread_indices(samples.size(), samples.size()); }

void order_ports_like(const Graph& reference, Graph& graph) {
  order_like(reference.inputs, graph.inputs);
  order_like(reference.outputs, graph.outputs);
}

Examiner::Examiner(Examinee reference, const Batches& batches, const TaskOptions& options, std::string isa)
    : reference_(std::move(reference)), isa_(std::move(isa)) {
  const Batches tried = spread_over(batches, kExampleBatches);
  Runs runs(*this, {&reference_, 1}, tried.size());
  std::vector<std::vector<SampleAnswers>> of_batches(tried.size());
  parallel_for(tried.size(), [&](size_t index, size_t worker) {
    of_batches[index] = runs.answer(tried[index], worker).front();
  });
  std::vector<SampleAnswers> examples;
  for (const std::vector<SampleAnswers>& rows : of_batches)
    examples.insert(examples.end(), rows.begin(), rows.end());

  const Graph& graph = *reference_.graph;
  task_ = choose_task(graph, *reference_.samples, options, examples);
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const TensorType& type = graph.type(graph.outputs[output].tensor);
    OutputResult& blank = blank_outputs_.emplace_back(
        OutputResult{graph.outputs[output].name, type.shape, task_.task && task_.task->reads(output)});
    if (type.dtype != DataType::F32 && !type.quantized()) {
      blank.equal.emplace();
      continue;
    }
    std::vector<Array> values;
    for (const SampleAnswers& example : examples) values.push_back(example.expected[output]);
    blank.deviation = OutputDeviation(find_parts(values));
  }
}

void Examiner::remember(const Batches& batches) {
  const Graph& graph = *reference_.graph;
  size_t bytes = 1;
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) bytes += graph.type(port.tensor).bytes();
  }
  std::vector<ReferenceRun> kept(std::min(batches.size(), kMostRememberedBytes / bytes));
  Runs runs(*this, {}, kept.size());
  parallel_for(kept.size(), [&](size_t index, size_t worker) {
    kept[index] = runs.run_reference(batches[index], worker);
  });
  for (size_t index = 0; index < kept.size(); ++index) remembered_[batches[index]] = std::move(kept[index]);
}

Examiner::SampleRecord Examiner::record_of(const SampleAnswers& sample) const {
  SampleRecord record = {.change = {sample.row, kIdenticalDb},
                         .equal = std::vector<Proportion>(blank_outputs_.size())};
  for (size_t output = 0; output < blank_outputs_.size(); ++output) {
    const Array& expected = sample.expected[output];
    const Array& actual = sample.actual[output];
    OutputDeviation& deviation = record.deviations.emplace_back(blank_outputs_[output].deviation);
    deviation.add(expected, actual);
    record.change.sqnr_db = std::min(record.change.sqnr_db, deviation.worst_sqnr_db());
    if (!blank_outputs_[output].equal) continue;
    for (int64_t at = 0; at < expected.elements(); ++at)
      record.equal[output].add(expected.values<float>()[at] == actual.values<float>()[at]);
  }
  if (task_.task) record.outcome = task_.task->compare(sample);
  return record;
}

Measurement Examiner::summarize(std::vector<SampleRecord> records) const {
  Measurement measurement = {.samples = std::ssize(records), .outputs = blank_outputs_};
  for (size_t index = 0; index < measurement.outputs.size(); ++index) {
    OutputResult& output = measurement.outputs[index];
    std::vector<Deviation> wholes;
    std::vector<std::vector<Deviation>> of_parts(output.deviation.parts.size());
    for (const SampleRecord& record : records) {
      const OutputDeviation& deviation = record.deviations[index];
      output.deviation.merge(deviation);
      if (output.equal) output.equal->merge(record.equal[index]);
      wholes.push_back(deviation.whole);
      for (size_t part = 0; part < of_parts.size(); ++part)
        of_parts[part].push_back(deviation.of_parts[part]);
    }
    output.sqnr = sqnr_by_sample(wholes);
    for (const std::vector<Deviation>& part : of_parts) output.sqnr_of_parts.push_back(sqnr_by_sample(part));
  }

  std::vector<SampleOutcome> outcomes;
  for (SampleRecord& record : records)
    outcomes.push_back({record.outcome.harm, std::move(record.outcome.record)});
  if (task_.task) measurement.task = task_.task->summarize(outcomes);

  std::erase_if(records, [](const SampleRecord& record) { return record.change.sqnr_db == kIdenticalDb; });
  std::ranges::stable_sort(records, {}, [](const SampleRecord& record) {
    return std::pair(-record.outcome.harm, record.change.sqnr_db);
  });
  records.resize(std::min(records.size(), kMostChangedRows));
  for (const SampleRecord& record : records) measurement.changed.push_back(record.change);
  return measurement;
}

std::vector<Measurement> Examiner::measure(std::span<const Examinee> models, const Batches& batches) const {
  for (const Examinee& model : models) require_same_outputs(reference_, model);
  std::vector<size_t> first_rows = {0};
  for (const size_t batch : batches)
    first_rows.push_back(first_rows.back() + reference_.samples->rows_in(batch));
  std::vector<std::vector<SampleRecord>> records(models.size(), std::vector<SampleRecord>(first_rows.back()));

  Runs runs(*this, models, batches.size());
  Progress progress("measuring", batches.size());
  parallel_for(batches.size(), [&](size_t index, size_t worker) {
    const std::vector<std::vector<SampleAnswers>> answers = runs.answer(batches[index], worker);
    for (size_t model = 0; model < models.size(); ++model) {
      for (size_t row = 0; row < answers[model].size(); ++row)
        records[model][first_rows[index] + row] = record_of(answers[model][row]);
    }
    progress.advance();
  });
  std::vector<Measurement> measurements;
  for (std::vector<SampleRecord>& of_model : records) measurements.push_back(summarize(std::move(of_model)));
  return measurements;
}

Measurement Examiner::measure(const Examinee& model, const Batches& batches) const {
  return measure({&model, 1}, batches).front();
}

std::vector<SampleAnswers> Examiner::answers(const Examinee& model, std::span<const ChangedRow> rows) const {
  const int64_t batch = reference_.samples->batch();
  Runs runs(*this, {&model, 1}, rows.size());
  std::vector<SampleAnswers> answers(rows.size());
  parallel_for(rows.size(), [&](size_t index, size_t worker) {
    answers[index] = runs.answer(rows[index].row / batch, worker).front()[rows[index].row % batch];
  });
  return answers;
}

}  // namespace qport
