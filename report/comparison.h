// Holds models against a reference on the same samples. The result has every fact that the views show.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "evaluation/metrics.h"
#include "evaluation/samples/sample_set.h"
#include "report/class_map.h"

namespace qport {

inline constexpr double kExactDb = 80;  // float rounding alone stays above this, and needs no explaining

struct ComparedModel {
  std::string name;
  std::string format;  // "onnx", "paddle", "qpm", "nnapi" or "hiai"
  int64_t bytes = 0;
  Graph graph;
  SampleSet samples;  // the same files for all models, prepared as each takes them
};

struct CompareOptions {
  std::optional<double> min_sqnr;  // dB, of the worst output or part of one
  std::optional<double> max_drop;  // points of top-1
  std::string isa;
};

struct OutputResult {
  std::string name;
  Shape shape;
  bool integers = false;
  OutputDeviation deviation;
  std::optional<ClassMapRule> map_rule;  // for a segmentation map
  MapAgreement map;
};

// For a classifier. All but the agreement need labels.
struct ClassScores {
  Proportion top1;
  Proportion top5;
  Proportion agreement;  // with the reference's top class
  int64_t lost = 0;      // right in the reference and wrong here
  int64_t gained = 0;
  Proportion one_above;  // the top class is the label plus one
  Proportion one_below;

  void merge(const ClassScores& other);
  double drop() const;         // points of top-1 below the reference
  double drop_margin() const;  // half the width of its 95% interval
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
  double sqnr_db = 0;
  std::string label;  // these three are class names, or empty
  std::string expected;
  std::string actual;
};

enum class Grade : uint8_t { Good, Fair, Poor };

struct ModelResult {
  std::string name;
  std::string format;
  std::string target;
  std::string precision;  // "float", "int8", "int8, 4-bit weights"
  int64_t bytes = 0;
  double latency_ms = 0;
  Preprocessing preprocessing;
  std::optional<ClassScores> classes;

  // The reference has none of these.
  std::vector<OutputResult> outputs;
  LayerAnalysis analysis;
  std::vector<ChangedSample> changed;  // most changed first
  Grade grade = Grade::Good;
  std::string verdict;
  std::vector<std::string> missed_limits;

  bool labelled() const { return classes && classes->top1.trials > 0; }
  double worst_sqnr_db() const;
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
  std::string isa;
  std::vector<ModelResult> models;  // the reference first
  std::vector<Finding> findings;
  Grade grade = Grade::Good;  // the worst
  std::string verdict;

  const ModelResult& reference() const { return models.front(); }
  std::span<const ModelResult> others() const { return std::span(models).subspan(1); }
  bool limits_hold() const;
};

// "float", "int8", "int8, 4-bit weights": what most of the arithmetic is done in.
std::string describe_precision(const Graph& graph);

// The first model is the reference. Memory does not grow with the number of samples.
Comparison compare_models(const std::vector<ComparedModel>& models, const CompareOptions& options = {});

}  // namespace qport
