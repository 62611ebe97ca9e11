#include "quantizer/scales/balance.h"

#include <cmath>

namespace qport::quantizer {
namespace {

// Of the tensor's coarsest step. Detectors' channels were seen to differ by up to this much.
constexpr float kFinestShare = 1e-4F;

// What decides the rounding noise of one layer's filter.
struct FilterNoise {
  FilterShape shape;
  std::vector<float> peaks;        // [outputs, inputs of the group]: the largest weight over the taps
  std::vector<double> importance;  // of each output, over all its positions
  double highest_code;

  FilterNoise(const Calibration& calibration, const Node& layer, DataType filter_type)
      : shape(calibration.graph, layer), highest_code(info(filter_type).highest_code) {
    const Graph& graph = calibration.graph;
    shape.for_each_kernel(graph.constant(layer.inputs[kFilter])->values<float>(),
                          [&](int64_t, int64_t, std::span<const float> taps) {
                            float& peak = peaks.emplace_back();
                            for (const float weight : taps) peak = std::max(peak, std::abs(weight));
                          });
    const double uses_of_each_input =
        static_cast<double>(multiply_accumulates(graph, layer)) / static_cast<double>(peaks.size());
    for (int64_t o = 0; o < shape.outputs; ++o) {
      importance.push_back(calibration.importance_before_activation(layer, o) * uses_of_each_input);
    }
  }

  double predict(const std::vector<float>& steps, const std::vector<double>& variances) const {
    std::vector<double> code_energy(shape.groups);
    for (size_t c = 0; c < steps.size(); ++c)
      code_energy[c / shape.group_inputs] += variances[c] / steps[c] / steps[c];
    double noise = 0;
    for (int64_t o = 0; o < shape.outputs; ++o) {
      const float* group_steps = &steps[shape.source_channel(o, 0)];
      float peak = 0;
      for (int64_t i = 0; i < shape.group_inputs; ++i)
        peak = std::max(peak, peaks[o * shape.group_inputs + i] * group_steps[i]);
      noise += importance[o] * std::pow(peak / highest_code, 2) * code_energy[o / shape.group_outputs()];
    }
    return noise;
  }
};

std::vector<FilterNoise> dense_readers(const Calibration& calibration, const Plan& plan, TensorId tensor) {
  std::vector<FilterNoise> readers;
  for (const size_t index : calibration.uses.consumers(tensor)) {
    const Node& node = calibration.graph.nodes[index];
    if (!plan.nodes[index].integer || !is_layer(node.op) || node.inputs[kSource] != tensor) continue;
    if (FilterShape(calibration.graph, node).group_inputs > 1)
      readers.emplace_back(calibration, node, plan.nodes[index].filter_type);
  }
  return readers;
}

}  // namespace

std::vector<float> balance_steps(const Calibration& calibration, const Plan& plan, TensorId tensor,
                                 std::vector<float> finest) {
  const float coarsest = std::ranges::max(finest);
  for (float& step : finest) step = std::max(step, coarsest * kFinestShare);
  if (finest.size() == 1 || coarsest == 0) return finest;
  const std::vector<FilterNoise> readers = dense_readers(calibration, plan, tensor);
  if (readers.empty()) return finest;

  // A channel's noise is importance * step^2 from the activations, and goes with variance / step^2 from the
  // weights. The least sum has steps in proportion to `profile`; the search finds the proportion.
  const double positions =
      static_cast<double>(calibration.graph.type(tensor).elements()) / static_cast<double>(finest.size());
  std::vector<double> importance;
  std::vector<double> variances;
  std::vector<double> profile;
  for (const ChannelId channel : calibration.channels.of(tensor)) {
    const ChannelStatistics& values = calibration.statistics[channel];
    importance.push_back(calibration.importance[channel] * positions);
    variances.push_back(std::max(values.mean_square() - std::pow(values.mean(), 2), 0.0));
    profile.push_back(std::pow(variances.back() / importance.back(), 0.25));
  }
  const auto noise_of = [&](const std::vector<float>& steps) {
    // Error-compensated rounding removes about half of the weights' noise; a judgement.
    constexpr double kWeightNoiseLeft = 0.5;
    double noise = 0;
    for (size_t c = 0; c < steps.size(); ++c) noise += importance[c] * steps[c] * steps[c];
    for (const FilterNoise& reader : readers) noise += kWeightNoiseLeft * reader.predict(steps, variances);
    return noise;
  };

  // The search is centred where the profile, on average, meets the finest steps.
  const double centre = std::accumulate(finest.begin(), finest.end(), 0.0) /
                        std::accumulate(profile.begin(), profile.end(), 0.0);
  constexpr int kHalfOctaves = 10;  // 32 times either way
  std::vector<float> best = finest;
  double least = noise_of(best);
  for (int trial = -kHalfOctaves; trial <= kHalfOctaves && std::isfinite(centre); ++trial) {
    const double proportion = centre * std::exp2(trial / 2.0);
    std::vector<float> steps(finest.size());
    for (size_t c = 0; c < steps.size(); ++c)
      steps[c] = static_cast<float>(std::clamp<double>(proportion * profile[c], finest[c], coarsest));
    const double noise = noise_of(steps);
    if (noise >= least) continue;
    least = noise;
    best = std::move(steps);
  }
  return best;
}

}  // namespace qport::quantizer
