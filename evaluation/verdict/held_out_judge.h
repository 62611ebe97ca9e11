// How `quantize` judges its own result: as `compare` would, on samples that it was not fitted to.
#pragma once

#include "evaluation/verdict/limits.h"
#include "evaluation/verdict/screening.h"

namespace qport {

struct HeldOutVerdict {
  Grade grade = Grade::Good;
  Batches batches;  // that it rests on
  Measurement measured;
  bool includes_fitted = false;
};

class HeldOutJudge {
 public:
  // Refuses a --max-drop that these samples and labels could not show to hold, even for the reference itself.
  HeldOutJudge(const Examinee& reference, const Batches& usable, const TaskOptions& task, Limits limits,
               std::string isa);

  const ChosenTask& task() const { return examiner_.task(); }
  ChosenSamples samples_to_fit() const { return {*reference_.samples, split_.fitted}; }
  int64_t fitted_rows() const;

  // A limit must hold on the held-out samples, and then on all, since those are few.
  std::vector<std::string> limits_missed_by(const Graph& model) const;

  // Fitted samples flatter a model. So they can show it to be poor where the others are too few to tell, but
  // never make it better.
  HeldOutVerdict judge(const Graph& model) const;

 private:
  Measurement measure(const Graph& model, const Batches& batches) const;

  Examinee reference_;
  Batches usable_;
  Limits limits_;
  SampleSplit split_;
  Examiner examiner_;
};

}  // namespace qport
