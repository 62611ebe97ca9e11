#include "quantizer/weights/mean_error.h"

namespace qport::quantizer {

RoundedRows round_keeping_means(const Calibration& calibration, const Node& layer,
                                const LayerWeights& weights, const Quantization& source) {
  RoundedRows rounded = weights.round_to_nearest(weights.rows(), 0);
  const TensorId input = layer.inputs[kSource];
  if (calibration.channels.count(input) == 0) return rounded;

  // Each result of a deconvolution meets only some of the taps.
  const auto* deconv = layer.as<Deconv>();
  const int64_t phases = deconv != nullptr ? deconv->window.strides.height * deconv->window.strides.width : 1;
  std::vector<double> mean_codes;
  for (int64_t c = 0; c < weights.shape().groups * weights.shape().group_inputs; ++c) {
    const double mean = calibration.statistics[calibration.channels.id(input, c)].mean();
    mean_codes.push_back(mean / source.step(c) / static_cast<double>(phases));
  }
  Matrix lost = weights.rows();
  lost -= rounded.values();
  weights.shape().for_each_kernel(std::span(lost.values), [&](int64_t output, int64_t channel, auto taps) {
    rounded.bias_shifts[output] +=
        static_cast<float>(std::accumulate(taps.begin(), taps.end(), 0.0) * mean_codes[channel]);
  });
  return rounded;
}

}  // namespace qport::quantizer
