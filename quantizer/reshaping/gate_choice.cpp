#include "quantizer/reshaping/gate_choice.h"

namespace qport::quantizer {
namespace {

// A judgement: what writing one element costs, in the multiply-accumulates of a large layer.
constexpr double kWorkOfAnElement = 30;
// A gate that adds 1% to the time has to remove this many percent of the noise that all gates would leave.
// On calibration images, 2 cost the PP-OCRv3 detector 1.1 dB against this.
constexpr double kNoiseForTime = 0.5;

double work_of(const Graph& graph) {
  double work = 0;
  for (const Node& node : graph.nodes) {
    work += static_cast<double>(multiply_accumulates(graph, node)) +
            kWorkOfAnElement * static_cast<double>(graph.type(node.output).elements());
  }
  return work;
}

void shut(const GateCandidate& gate, std::vector<float>& limits) {
  for (const size_t gain : gate.gains) limits[gain] = 1;
}

}  // namespace

void shut_idle_gates(const Graph& graph, std::span<const GateCandidate> gates,
                     std::span<const SharedScale> scales, std::vector<float>& limits) {
  if (gates.empty()) return;
  std::vector<float> all_shut = limits;
  for (const GateCandidate& gate : gates) shut(gate, all_shut);
  const std::vector<float> with_none = search_gains(scales, all_shut);
  const std::vector<float> with_all = search_gains(scales, limits);

  // Gates whose channels meet under one scale, as in a residual stream, stand or fall together.
  DisjointSets regions(limits.size());
  for (const SharedScale& scale : scales) {
    for (const SharedScale::Channel& channel : scale.channels)
      regions.unite(channel.gain, scale.channels[0].gain);
  }
  std::vector<double> removed(limits.size());
  double noise_left = 0;
  for (const SharedScale& scale : scales) {
    noise_left += scale.noise(with_all);
    removed[regions.find(scale.channels[0].gain)] += scale.noise(with_none) - scale.noise(with_all);
  }
  std::vector<double> added(limits.size());
  for (const GateCandidate& gate : gates)
    added[regions.find(gate.gains[0])] += kWorkOfAnElement * static_cast<double>(gate.elements);

  const double work = work_of(graph);
  for (const GateCandidate& gate : gates) {
    const size_t region = regions.find(gate.gains[0]);
    if (!(removed[region] / noise_left > kNoiseForTime * added[region] / work)) shut(gate, limits);
  }
}

}  // namespace qport::quantizer
