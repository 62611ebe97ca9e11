// Looks the calibration samples over before any is used, and sets some aside to judge the result on.
#pragma once

#include "evaluation/verdict/examiner.h"

namespace qport {

// The batches worth calibrating on. Blank, repeated, non-finite and outlying samples are named and left out.
// It refuses a set of which too little remains, or that mixes two scales.
Batches screen_samples(const SampleSet& samples);

struct SampleSplit {
  Batches fitted;
  Batches held_out;  // evenly spread; empty if there is only one batch
};

// Holds out one batch in `one_in`, at least one and at most `most`.
SampleSplit split_samples(const Batches& batches, size_t one_in, size_t most);

// Some of a set's batches, as a set of their own. It borrows the set.
class ChosenSamples : public Samples {
 public:
  ChosenSamples(const Samples& all, Batches chosen) : all_(&all), chosen_(std::move(chosen)) {}

  size_t size() const override { return chosen_.size(); }
  std::vector<Array> load(size_t index) const override { return all_->load(chosen_[index]); }
  std::string name(size_t index) const override { return all_->name(chosen_[index]); }

 private:
  const Samples* all_;
  Batches chosen_;
};

}  // namespace qport
