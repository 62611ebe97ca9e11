#include "quantizer/reshaping/added_layers.h"

namespace qport::quantizer {
namespace {

// A judgement: what writing one element costs, in the multiply-accumulates of a large layer.
constexpr double kWorkOfAnElement = 30;

// A detour has to win a whole bit. On calibration images, taking those from 2 up cost DeiT 0.3 dB and
// ConvNeXt 0.15: a channel that is seldom open gets a large gain, and then clips.
constexpr double kDetourNoiseRatio = 4;

// Both are shares: of the noise, and of the whole graph's work.
bool earns_its_time(double noise_removed, double work_added) {
  // A layer that adds 1% to the time has to remove this many percent of the noise. On calibration images,
  // 2 cost the PP-OCRv3 detector 1.1 dB against this.
  constexpr double kNoiseForTime = 0.5;
  return noise_removed > kNoiseForTime * work_added;
}

double noise_of(std::span<const SharedScale> scales, std::span<const float> gains) {
  double noise = 0;
  for (const SharedScale& scale : scales) noise += scale.noise(gains);
  return noise;
}

// Gains that meet under one scale, as in a residual stream, depend on each other. Others do not.
DisjointSets regions_of(const GainProblem& problem) {
  DisjointSets regions = problem.classes;
  for (const SharedScale& scale : problem.scales) {
    for (const SharedScale::Channel& channel : scale.channels)
      regions.unite(channel.gain, scale.channels[0].gain);
  }
  return regions;
}

void tie(const SkipCandidate& skip, GainProblem& problem) {
  for (const auto [from, to] : skip.ties) problem.classes.unite(from, to);
}

void shut(const GateCandidate& gate, GainProblem& problem) {
  for (const size_t gain : gate.gains) problem.limits[gain] = GainLimit::pinned();
}

}  // namespace

double work_of(const Graph& graph, const Node& node) {
  return static_cast<double>(multiply_accumulates(graph, node)) +
         kWorkOfAnElement * static_cast<double>(graph.type(node.output).elements());
}

double work_of(const Graph& graph) {
  double work = 0;
  for (const Node& node : graph.nodes) work += work_of(graph, node);
  return work;
}

std::vector<float> GainProblem::solve() {
  std::vector<GainLimit> of_classes(limits.size());
  for (size_t k = 0; k < limits.size(); ++k) of_classes[classes.find(k)].tighten(limits[k]);
  std::vector<SharedScale> joined = scales;
  for (SharedScale& scale : joined) {
    for (SharedScale::Channel& channel : scale.channels) channel.gain = classes.find(channel.gain);
  }
  std::vector<float> gains = search_gains(joined, of_classes);
  for (size_t k = 0; k < gains.size(); ++k) gains[k] = gains[classes.find(k)];
  return gains;
}

double GainProblem::least_noise() { return noise_of(scales, solve()); }

std::vector<bool> choose_rescaled_skips(const Graph& graph, std::span<const SkipCandidate> skips,
                                        GainProblem& problem) {
  if (skips.empty()) return {};
  GainProblem all_tied = problem;
  for (const SkipCandidate& skip : skips) tie(skip, all_tied);
  const double whole_noise = all_tied.least_noise();
  const double work = work_of(graph);
  DisjointSets regions = regions_of(all_tied);

  std::vector<bool> is_rescaled;
  for (const SkipCandidate& skip : skips) {
    // Only the skip's own region is searched, with the skips that are still to come tied.
    GainProblem rescaled = problem;
    std::erase_if(rescaled.scales, [&](const SharedScale& scale) {
      return regions.find(scale.channels[0].gain) != regions.find(skip.ties[0].to);
    });
    for (const SkipCandidate& later : skips.subspan(is_rescaled.size() + 1)) tie(later, rescaled);
    GainProblem tied = rescaled;
    tie(skip, tied);
    rescaled.scales.push_back(skip.rescaled);
    const double removed = tied.least_noise() - rescaled.least_noise();
    is_rescaled.push_back(
        earns_its_time(removed / whole_noise, kWorkOfAnElement * static_cast<double>(skip.elements) / work));
    if (is_rescaled.back()) {
      problem.scales.push_back(skip.rescaled);
    } else {
      tie(skip, problem);
    }
  }
  return is_rescaled;
}

void shut_idle_gates(const Graph& graph, std::span<const GateCandidate> gates, GainProblem& problem) {
  if (gates.empty()) return;
  GainProblem all_shut = problem;
  for (const GateCandidate& gate : gates) shut(gate, all_shut);
  const std::vector<float> with_none = all_shut.solve();
  const std::vector<float> with_all = problem.solve();

  // The gates of a region stand or fall together.
  DisjointSets regions = regions_of(problem);
  for (const GateCandidate& gate : gates) regions.unite(gate.gains.front(), gate.gains.back());
  std::vector<double> before(problem.limits.size());
  std::vector<double> after(problem.limits.size());
  for (const SharedScale& scale : problem.scales) {
    before[regions.find(scale.channels[0].gain)] += scale.noise(with_none);
    after[regions.find(scale.channels[0].gain)] += scale.noise(with_all);
  }
  std::vector<double> added(problem.limits.size());
  for (const GateCandidate& gate : gates)
    added[regions.find(gate.gains[0])] += kWorkOfAnElement * static_cast<double>(gate.elements);

  const double noise_left = noise_of(problem.scales, with_all);
  const double work = work_of(graph);
  for (const GateCandidate& gate : gates) {
    const size_t region = regions.find(gate.gains[0]);
    const bool is_clear = !gate.is_detour || before[region] > kDetourNoiseRatio * after[region];
    if (!is_clear || !earns_its_time((before[region] - after[region]) / noise_left, added[region] / work))
      shut(gate, problem);
  }
}

}  // namespace qport::quantizer
