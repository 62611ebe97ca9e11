// Holds models against a reference on the same samples. The result has every fact that the views show.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "evaluation/verdict/examiner.h"
#include "evaluation/verdict/limits.h"
#include "report/precision.h"

namespace qport {

inline constexpr double kExactDb = 80;  // float rounding alone stays above this, and needs no explaining

enum class ModelForm : uint8_t {
  Source,  // a framework wrote it, so its tensors do not record how they were rescaled
  Native,  // a .qpm
  Export,
};

struct ComparedModel {
  std::string name;
  std::string format;
  ModelForm form = ModelForm::Native;
  int64_t bytes = 0;
  Graph graph;
  SampleSet samples;  // the same files for all models, prepared as each takes them

  Examinee examinee() const { return {name, &graph, &samples}; }
};

struct CompareOptions {
  Limits limits;
  TaskOptions task;
  std::string isa;
  std::optional<Batches> batches;  // default: all
};

// The float values of a tensor, placed against their channel's range: half a range below it to half above.
// The outer bins take what lies further out.
struct RangeHistogram {
  static constexpr size_t kBins = 64;
  std::array<int64_t, kBins> counts{};
  float lowest = 0;  // of the widest channel's range
  float highest = 0;
  bool per_channel = false;
};

struct LayerResult {
  std::string name;  // of the tensor in the source model
  std::string label;
  DataType dtype = DataType::F32;
  bool input = false;
  Deviation accumulated;
  Deviation alone;                       // when the layer is given the reference's own inputs
  std::optional<double> output_sqnr_db;  // when only this layer differs; measured for the likeliest culprits
  Proportion clipped;
  double clipping_noise = 0;  // the part of alone.noise that lies outside the range
  std::optional<RangeHistogram> histogram;
};

struct LayerAnalysis {
  std::vector<LayerResult> layers;  // in running order; empty when they could not be matched
  int64_t samples = 0;
  double output_sqnr_db = kIdenticalDb;  // of the whole model, on the samples behind the layers' figures

  // Indices of up to `most` layers, the most harmful first.
  std::vector<size_t> worst(size_t most) const;
};

struct ChangedSample {
  std::string name;
  std::optional<Path> picture;
  Array input;
  double sqnr_db = 0;
  Illustration shown;
};

struct ModelResult {
  std::string name;
  std::string format;
  ModelForm form = ModelForm::Native;
  std::string target;
  Precision precision;
  int64_t bytes = 0;
  double latency_ms = 0;
  Preprocessing preprocessing;

  // The reference has none of these.
  Measurement measured;
  LayerAnalysis analysis;
  std::vector<ChangedSample> changed;  // most changed first
  Grade grade = Grade::Good;
  std::string verdict;
  std::vector<std::string> missed_limits;
  bool exceeds_limit = false;  // and does not only lack the samples or labels to show that it holds
};

// A likely cause of lost accuracy, and what to try.
struct Finding {
  std::string cause;  // a fixed word for programs, such as "sensitive_layer"
  std::string model;
  std::string message;
  std::string advice;
  std::string flags;          // may be empty
  bool of_reference = false;  // the reference scores poorly, whatever the others do
};

struct Comparison {
  int64_t samples = 0;
  ChosenTask task;
  std::string isa;
  std::vector<ModelResult> models;  // the reference first
  std::vector<Finding> findings;
  Grade grade = Grade::Good;  // the worst
  std::string verdict;

  const ModelResult& reference() const { return models.front(); }
  std::span<const ModelResult> others() const { return std::span(models).subspan(1); }
  // Every model's figures hold the reference's own scores.
  const TaskFigures& reference_figures() const { return models.back().measured.task; }
  bool limits_hold() const;
};

// The first model is the reference.
Comparison compare_models(const std::vector<ComparedModel>& models, const CompareOptions& options = {});

}  // namespace qport
