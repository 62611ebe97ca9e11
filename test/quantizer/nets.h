// Small float networks with samples to calibrate them on.
#pragma once

#include <vector>

#include "ir/builder.h"
#include "quantizer/calibration/calibration.h"
#include "quantizer/quantizer.h"
#include "test/common/helpers.h"

namespace qport::test {

inline constexpr double kExactDb = 100;  // for a rewrite that leaves the float result alone

// Uniform in -1..1, made afresh for each request.
class NoiseSamples : public Samples {
 public:
  NoiseSamples(Shape shape, size_t count, uint64_t seed = 100)
      : shape_(std::move(shape)), count_(count), seed_(seed) {}

  size_t size() const override { return count_; }
  std::vector<Array> load(size_t index) const override;
  std::string name(size_t index) const override { return text("sample {}", index); }

  std::vector<std::pair<size_t, Array>> replaced;  // these samples stand in for the noise

 private:
  Shape shape_;
  size_t count_;
  uint64_t seed_;
};

// The input is [1, 4, 8, 8].
class Net {
 public:
  Net();

  Array weights(Shape shape);
  // Pads to keep the size.
  TensorId conv(TensorId x, int64_t outputs, Function activation = {}, int64_t kernel = 3,
                int64_t groups = 1);
  TensorId conv(TensorId x, const Array& filter, const Array& bias, Function activation = {});
  // A 1x1 convolution whose channels range from 1 up to `spread`, and a depthwise one that evens them out.
  TensorId uneven_block(TensorId x, const Function& activation, float spread);
  void finish(TensorId y) { build.output(text("y{}", graph.outputs.size()), y); }

  NoiseSamples samples(size_t count = 40) const { return {graph.shape(input), count}; }
  quantizer::Calibration calibrated() const;
  QuantizeResult quantized(const QuantizeOptions& options = {}, const TargetRules& rules = {}) const;
  // Of the worst output against this network in the reference, on samples that calibration did not see.
  double sqnr_of(const Graph& other) const;

  Graph graph;
  Builder build{graph};
  Random random;
  TensorId input;
};

// One scale to a tensor, integer results and Android's rounding.
TargetRules per_tensor_rules();
// Float tensors between uint8 layers.
TargetRules float_between_rules();

std::vector<Node> layers_of(const Graph& graph);

}  // namespace qport::test
