#include "test/quantizer/nets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/reference/reference.h"

namespace qport::test {

std::vector<Array> NoiseSamples::load(size_t index) const {
  for (const auto& [position, sample] : replaced) {
    if (position == index) return {sample};
  }
  constexpr uint64_t kSeedSpacing = 0x9e3779b97f4a7c15;  // neighbouring seeds would start alike
  return {Random((seed_ + index) * kSeedSpacing).floats(shape_)};
}

Net::Net() : input(build.input("x", {.shape = {1, 4, 8, 8}})) {}

Array Net::weights(Shape shape) {
  const float bound = std::sqrt(6.0F / static_cast<float>(split_at(shape, 0).inner));
  return random.floats(std::move(shape), -bound, bound);
}

TensorId Net::conv(TensorId x, int64_t outputs, Function activation, int64_t kernel, int64_t groups) {
  const Array filter = weights({outputs, graph.shape(x)[1] / groups, kernel, kernel});
  return conv(x, filter, random.floats({outputs}, -0.1F, 0.1F), activation);
}

TensorId Net::conv(TensorId x, const Array& filter, const Array& bias, Function activation) {
  const int64_t groups = graph.shape(x)[1] / filter.shape()[1];
  return build.layer(ConvBias{{.pad_rule = PadRule::SameUpper}, groups, activation}, x, filter, bias);
}

TensorId Net::uneven_block(TensorId x, const Function& activation, float spread) {
  constexpr int64_t kChannels = 16;
  Array expand = weights({kChannels, graph.shape(x)[1], 1, 1});
  Array depthwise = weights({kChannels, 1, 3, 3});
  const auto scale_rows = [&](Array& filter, float power) {
    const std::span<float> values = filter.mutable_values<float>();
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t shuffled_row = i * kChannels / values.size() * 7 % kChannels;
      values[i] *= std::pow(spread, power * static_cast<float>(shuffled_row) / (kChannels - 1));
    }
  };
  scale_rows(expand, 1);
  scale_rows(depthwise, -1);
  const Array zeros({.shape = {kChannels}});
  return conv(conv(x, expand, zeros, activation), depthwise, zeros, activation);
}

quantizer::Calibration Net::calibrated() const {
  const NoiseSamples noise = samples();
  quantizer::UsedSamples used = {noise, std::vector<size_t>(noise.size())};
  std::iota(used.indices.begin(), used.indices.end(), 0);
  return {graph, used, 256};
}

QuantizeResult Net::quantized(const QuantizeOptions& options, const TargetRules& rules) const {
  return quantize_graph(graph, samples(), rules, options);
}

double Net::sqnr_of(const Graph& other) const {
  const NoiseSamples unseen(graph.shape(input), 4, 9000);
  std::vector<std::vector<float>> expected(graph.outputs.size());
  std::vector<std::vector<float>> actual(graph.outputs.size());
  const auto append = [](std::vector<std::vector<float>>& all, const std::vector<Array>& outputs) {
    for (size_t i = 0; i < all.size(); ++i)
      std::ranges::copy(to_floats(outputs[i]), std::back_inserter(all[i]));
  };
  for (size_t index = 0; index < unseen.size(); ++index) {
    append(expected, reference::run(graph, unseen.load(index)));
    append(actual, reference::run(other, unseen.load(index)));
  }
  double worst = kInfinity;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Shape shape = {std::ssize(expected[i])};
    worst = std::min(worst, sqnr(Array::floats(shape, expected[i]), Array::floats(shape, actual[i])));
  }
  return worst;
}

TargetRules per_tensor_rules() {
  return {.name = "per-tensor",
          .rounding = Rounding::FixedPoint,
          .activation_types = {DataType::QS8},
          .per_channel_activations = false,
          .float_layer_results = false,
          .time_for_copies = 0.15};
}

TargetRules float_between_rules() {
  return {.name = "float-between",
          .activation_types = {DataType::QU8},
          .per_channel_activations = false,
          .float_between_layers = true};
}

std::vector<Node> layers_of(const Graph& graph) {
  std::vector<Node> layers;
  std::ranges::copy_if(graph.nodes, std::back_inserter(layers), is_layer, &Node::op);
  return layers;
}

}  // namespace qport::test
