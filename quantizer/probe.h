// Measures what one change to the float graph costs at its outputs, on a few samples. Only the nodes from the
// change on are run.
#pragma once

#include <functional>
#include <vector>

#include "evaluation/measures/output_parts.h"
#include "quantizer/calibration/statistics.h"
#include "quantizer/weights/frontier.h"

namespace qport::quantizer {

class Probe {
 public:
  // The graph must outlive this.
  Probe(const Graph& graph, const UsedSamples& samples, size_t most_samples);

  // Noise over signal, of the worst output or part of one. `change` gets the graph from `node` on, with the
  // whole one's tensor numbers. Calls must come in the order of the nodes.
  double harm_of(size_t node, const std::function<void(Graph& tail)>& change);

 private:
  const Graph& graph_;
  std::string isa_;
  std::vector<std::vector<Array>> inputs_;  // by sample
  std::vector<std::vector<Array>> expected_;
  std::vector<std::vector<OutputPart>> parts_;  // by output
  Frontier frontier_;
};

}  // namespace qport::quantizer
