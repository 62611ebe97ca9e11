// Holds a candidate graph against the float one.
#pragma once

#include <optional>
#include <vector>

#include "evaluation/metrics.h"
#include "quantizer/calibration/statistics.h"

namespace qport::quantizer {

struct Measurement {
  std::vector<double> sqnr_db;      // by output; of its worst part, if it joins unlike quantities
  std::optional<double> top1_drop;  // points, if the samples have labels

  double worst_db() const { return std::ranges::min(sqnr_db); }
};

class Measurer {
 public:
  // Both must outlive this.
  Measurer(const Graph& float_graph, const UsedSamples& samples);

  // Streams over the samples.
  Measurement measure(const Graph& candidate, const std::vector<size_t>& indices) const;

  // A few samples with their float outputs, kept in memory to try many candidates on.
  struct Probe {
    std::vector<std::vector<Array>> inputs;
    std::vector<std::vector<Array>> expected;
  };
  Probe make_probe(size_t count) const;
  Measurement measure(const Graph& candidate, const Probe& probe) const;

 private:
  std::vector<OutputDeviation> compare(const std::vector<Array>& expected,
                                       const std::vector<Array>& actual) const;

  const Graph& float_graph_;
  const UsedSamples& samples_;
  std::vector<OutputDeviation> blanks_;  // they know each output's parts
};

}  // namespace qport::quantizer
