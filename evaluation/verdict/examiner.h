// Runs models beside their reference and measures them, for `compare` and for `quantize` alike.
#pragma once

#include "evaluation/running/session_pool.h"
#include "evaluation/tasks/tasks.h"
#include "evaluation/verdict/measurement.h"

namespace qport {

// It borrows the graph and the samples.
struct Examinee {
  std::string name;
  const Graph* graph = nullptr;
  const SampleSet* samples = nullptr;  // the same files for every model, prepared as this one takes them
};

// Indices of the samples' batches.
using Batches = std::vector<size_t>;

Batches all_batches(const Samples& samples);

// Puts the graph's inputs and outputs in the order of the reference's: by name where names match, and the
// rest as they come.
void order_ports_like(const Graph& reference, Graph& graph);

class Examiner {
 public:
  // A few runs of the reference on these batches tell its task, and the parts of its outputs.
  Examiner(Examinee reference, const Batches& batches, const TaskOptions& options, std::string isa);

  const ChosenTask& task() const { return task_; }

  // For a search that measures many models: keeps the reference's runs on the first of these that fit a
  // budget.
  void remember(const Batches& batches);

  // One for each model. Of a sample, only a few sums and its answer are kept. The result does not depend on
  // the thread count.
  std::vector<Measurement> measure(std::span<const Examinee> models, const Batches& batches) const;
  Measurement measure(const Examinee& model, const Batches& batches) const;

  // Runs these samples again, for a closer look.
  std::vector<SampleAnswers> answers(const Examinee& model, std::span<const ChangedRow> rows) const;

 private:
  struct ReferenceRun {
    std::vector<Array> inputs;
    std::vector<Array> outputs;
  };
  struct SampleRecord;
  class Runs;

  SampleRecord record_of(const SampleAnswers& sample) const;
  Measurement summarize(std::vector<SampleRecord> records) const;

  Examinee reference_;
  std::string isa_;
  ChosenTask task_;
  std::vector<OutputResult> blank_outputs_;
  std::map<size_t, ReferenceRun> remembered_;  // by batch
};

}  // namespace qport
