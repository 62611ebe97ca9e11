// A vector that describes the sample, and is used by its direction.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "evaluation/measures/deviation.h"
#include "evaluation/tasks/tasks.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr GradeBounds kCosineBounds = {.good_from = 98, .poor_below = 90};
constexpr GradeBounds kFoundAgainBounds = {.good_from = 90, .poor_below = 70};
// Closer than this, a vector is nearest to another sample's only if the two samples are nearly one.
constexpr double kCosineBeyondDoubt = 99.5;
constexpr int64_t kMostValuesKept = 1 << 18;  // for the search, of each model
constexpr int64_t kNarrowestEmbedding = 64;
constexpr int64_t kEmbeddingWidthStep = 32;

std::vector<float> direction_of(const Array& vector) {
  std::vector<float> values(vector.values<float>().begin(), vector.values<float>().end());
  const auto length =
      static_cast<float>(std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0)));
  for (float& value : values) value = length > 0 ? value / length : 0;
  return values;
}

class EmbeddingTask : public Task {
 public:
  EmbeddingTask(std::vector<size_t> outputs, int64_t size, int64_t rows)
      : outputs_(std::move(outputs)), size_(size), keep_every_(rows * size / kMostValuesKept + 1) {}

  std::string description() const override { return text("an embedding of {} values", size_); }
  bool reads(size_t output) const override { return std::ranges::count(outputs_, output) > 0; }

  SampleOutcome compare(const SampleAnswers& sample) const override {
    Record record = {.cosine = lowest_cosine(sample)};
    if (sample.row % keep_every_ == 0) {
      record.expected = direction_of(sample.expected[outputs_.front()]);
      record.actual = direction_of(sample.actual[outputs_.front()]);
    }
    const double harm = 1 - record.cosine;
    return {harm, std::move(record)};
  }

  TaskFigures summarize(std::span<const SampleOutcome> outcomes) const override {
    std::vector<const Record*> records;
    for (const SampleOutcome& outcome : outcomes) records.push_back(std::any_cast<Record>(&outcome.record));
    const Estimate cosine = jackknife(records.size(), [&](const SampleFilter& counts) {
                              double sum = 0;
                              double count = 0;
                              for (size_t sample = 0; sample < records.size(); ++sample) {
                                if (!counts(sample)) continue;
                                sum += records[sample]->cosine;
                                ++count;
                              }
                              return 100 * sum / count;
                            }).held_within(-100, 100);
    TaskFigures figures = {.agreement_title = "Mean cosine",
                           .agreement = cosine,
                           .judgement = judge_figure(cosine, kCosineBounds),
                           .evidence = text("the mean cosine is {:.4f}", cosine.value / 100)};

    // Embeddings often share much of their direction, so a model that gave that alone would have a high
    // cosine.
    const Proportion found = found_again(std::move(records));
    if (found.trials < 2) return figures;
    figures.details = {{"found_again", "Nearest to its own", found.estimate()}};
    figures.evidence += text(", and {:.1f}% are nearest to their own sample's", found.percent());
    if (cosine.value < kCosineBeyondDoubt)
      figures.judgement = worse_of(*figures.judgement, judge_figure(found.estimate(), kFoundAgainBounds));
    return figures;
  }

  Illustration illustrate(const SampleAnswers& sample) const override {
    return {.summary = text("cosine {:.4f}", lowest_cosine(sample))};
  }

 private:
  struct Record {
    double cosine = 0;
    std::vector<float> expected;  // of length 1; empty for a sample that the search leaves out
    std::vector<float> actual;
  };

  double lowest_cosine(const SampleAnswers& sample) const {
    double lowest = 1;
    for (const size_t output : outputs_) {
      Deviation deviation;
      deviation.add(sample.expected[output], sample.actual[output]);
      lowest = std::min(lowest, deviation.cosine());
    }
    return lowest;
  }

  // Searches the reference's vectors with each of the model's.
  Proportion found_again(std::vector<const Record*> records) const {
    std::erase_if(records, [&](const Record* record) { return std::ssize(record->expected) != size_; });
    Proportion found;
    for (const Record* sought : records) {
      const auto likeness = [&](const Record* other) {
        return std::inner_product(sought->actual.begin(), sought->actual.end(), other->expected.begin(),
                                  0.0F);
      };
      const float own = likeness(sought);
      found.add(std::ranges::none_of(records, [&](const Record* other) { return likeness(other) > own; }));
    }
    return found;
  }

  std::vector<size_t> outputs_;  // the first is the embedding itself; others are its tokens
  int64_t size_;
  int64_t keep_every_;
};

bool has_length_one(const TaskClues& clues, size_t output) {
  constexpr double kTolerance = 0.02;
  return std::ranges::all_of(clues.examples, [&](const SampleAnswers& example) {
    const std::span<const float> values = example.expected[output].values<float>();
    return std::abs(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) - 1) < kTolerance;
  });
}

// Logits and features are both just a row of numbers. But features come in round widths, and classes rarely
// do.
bool is_embedding(const TaskClues& clues, size_t output) {
  const int64_t size = clues.output(output).elements();
  if (!clues.is_one_row(output) || clues.all_within(output, 0, 1)) return false;
  if (clues.options.labels || std::ssize(clues.samples.listing().subfolders) == size ||
      std::ssize(clues.model.metadata.class_names) == size ||
      clues.is_named(output, {"logit", "prob", "score"}))
    return false;
  return has_length_one(clues, output) || clues.is_named(output, {"embed", "feat", "pooler", "descriptor"}) ||
         (size >= kNarrowestEmbedding && size % kEmbeddingWidthStep == 0);
}

}  // namespace

std::unique_ptr<Task> recognize_embedding(const TaskClues& clues) {
  std::vector<size_t> candidates;
  for (size_t output = 0; output < clues.outputs(); ++output) {
    if (!clues.holds_integers(output) && clues.output(output).elements() > 1) candidates.push_back(output);
  }
  const auto is_tokens = [&](size_t output) {
    return clues.output(output).shape().size() == 3 && clues.is_named(output, {"hidden_state", "token"});
  };
  auto chosen = std::ranges::find_if(candidates, std::bind_front(is_embedding, clues));
  if (chosen == candidates.end()) chosen = std::ranges::find_if(candidates, is_tokens);
  if (chosen == candidates.end() && clues.declared) chosen = candidates.begin();
  if (chosen == candidates.end()) return nullptr;

  const int64_t size = clues.output(*chosen).elements();
  std::vector<size_t> outputs = {*chosen};
  for (const size_t output : candidates) {
    const Shape& shape = clues.output(output).shape();
    if (output != *chosen && shape.size() == 3 && shape.back() == size) outputs.push_back(output);
  }
  // A classifier may give its features too.
  if (!clues.declared && std::ranges::count(outputs, size_t{0}) == 0) return nullptr;
  return std::make_unique<EmbeddingTask>(std::move(outputs), size, clues.samples.rows());
}

}  // namespace qport
