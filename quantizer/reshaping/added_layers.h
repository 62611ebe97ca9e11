// A 1x1 depthwise layer can set gains free: those that an activation holds at 1, or those that a residual sum
// ties together. Each adds a pass over its feature map, so it has to earn its time.
#pragma once

#include "quantizer/calibration/calibration.h"
#include "quantizer/reshaping/gain_search.h"

namespace qport::quantizer {

// A forecast of time, in multiply-accumulates.
double work_of(const Graph& graph, const Node& node);
double work_of(const Graph& graph);

// The search's terms, in which gains that must be equal can be made one.
struct GainProblem {
  explicit GainProblem(size_t gains) : classes(gains), limits(gains) {}

  // One for each gain, whether it stands for its class or not.
  std::vector<float> solve();
  double least_noise();

  DisjointSets classes;
  std::vector<GainLimit> limits;
  std::vector<SharedScale> scales;
};

struct SkipCandidate {
  std::vector<ChannelLink> ties;  // from the operand to the sum, unless it has a layer
  SharedScale rescaled;           // that layer's result
  int64_t elements;
};

// Ties those that are not worth a layer, and returns which are.
std::vector<bool> choose_rescaled_skips(const Graph& graph, std::span<const SkipCandidate> skips,
                                        GainProblem& problem);

struct GateCandidate {
  std::vector<size_t> gains;  // those that have to be 1 without it
  int64_t elements;
  bool is_detour = false;
};

// Holds at 1 the gains behind those gates that are not worth a layer, or a detour.
void shut_idle_gates(const Graph& graph, std::span<const GateCandidate> gates, GainProblem& problem);

}  // namespace qport::quantizer
