// No value sets a range unless it matters, and more precision never costs accuracy.
#include <catch2/catch.hpp>
#include <cmath>

#include "formats/formats.h"
#include "quantizer/reshaping/reshaping.h"
#include "test/quantizer/uneven_nets.h"

namespace qport::test {
namespace {

// Two small layers leave about 37 dB. Each of these faults left under 22.
void check_on_every_target(const Net& net) {
  for (const Format& format : all_formats()) {
    if (!format.target) continue;
    CAPTURE(format.target->name);
    CHECK(net.sqnr_of(quantized_for(format.target->name, net.graph, net.samples())) > 29);
  }
}

Array with_rows_scaled(Array filter, const std::vector<float>& factors, int64_t axis) {
  const AxisSplit split = split_at(filter.shape(), axis);
  const std::span<float> values = filter.mutable_values<float>();
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] *= factors[i / split.inner % split.size];
  return filter;
}

TEST_CASE("a mask does not set the range of what it is added to") {
  Net net;
  const BinaryKind kind = GENERATE(BinaryKind::Add, BinaryKind::Sub);
  const float size = GENERATE(float{kInfinity}, 1e9F, 500.0F);
  CAPTURE(kind, size);
  Array mask({.shape = {1, 1, 8, 8}});
  std::ranges::fill(mask.mutable_values<float>().first(8), kind == BinaryKind::Add ? -size : size);
  const TensorId masked = net.build.binary(kind, net.conv(net.input, 8), net.build.constant(mask));
  net.finish(net.conv(net.build.unary({FunctionKind::Tanh}, masked), 4));
  check_on_every_target(net);
}

TEST_CASE("padding that a max pool passes over does not set the range") {
  Net net;
  const Pad pad = {{0, 0, 1, 1}, {0, 0, 0, 0}, PadMode::Constant, GENERATE(-1e9F, -300.0F)};
  net.finish(net.conv(
      net.build.add(Pool{PoolKind::Max, {2, 2}}, {net.build.add(pad, {net.conv(net.input, 4)})}), 4));
  check_on_every_target(net);
}

TEST_CASE("a constant joined to features does not share their range") {
  Net net;
  const float size = GENERATE(500.0F, 0.002F);
  const TensorId constant = net.build.constant(net.random.floats({1, 1, 8, 8}, 0, size));
  const TensorId joined = net.build.add(Concat{1}, {net.conv(net.input, 4, Function::relu()), constant});
  const Array filter = with_rows_scaled(net.weights({4, 5, 1, 1}), {1, 1, 1, 1, 1 / size}, 1);
  net.finish(net.conv(joined, filter, Array({.shape = {4}})));
  check_on_every_target(net);
}

TEST_CASE("channels that are pooled through transposes keep their own ranges") {
  Net net;
  const Array uneven = with_rows_scaled(net.weights({6, 4, 3, 3}), {1, 1, 20, 20, 400, 400}, 0);
  TensorId x =
      net.build.transpose(net.conv(net.input, uneven, Array({.shape = {6}}), Function::relu()), {0, 2, 3, 1});
  x = net.build.transpose(net.build.add(Pool{PoolKind::Max, {1, 2}, {.strides = {1, 2}}}, {x}), {0, 3, 1, 2});
  net.finish(net.conv(x, with_rows_scaled(net.weights({4, 3, 1, 1}), {1, 0.05F, 0.0025F}, 1),
                      Array({.shape = {4}})));
  check_on_every_target(net);
}

TEST_CASE("a bias that a normalization removes does not set the range") {
  Net net;
  const TensorId x = net.conv(net.input, net.weights({4, 4, 3, 3}), Array::floats({4}, {40, -40, 0, 2}));
  net.finish(net.conv(net.build.add(Normalize{2}, {x}), 4));
  check_on_every_target(net);
}

TEST_CASE("scores do not share a scale with the boxes that the same layer gives") {
  Net net;
  const Array head = with_rows_scaled(net.weights({6, 8, 1, 1}), {300, 300, 300, 300, 1, 1}, 0);
  net.finish(net.conv(net.conv(net.input, 8), head, Array({.shape = {6}})));
  const auto scores_of = [](Graph graph) {
    const TensorId scores = Builder(graph).slice(graph.outputs[0].tensor, 1, 4, 6);
    graph.outputs[0].tensor = scores;
    return graph;
  };
  const Graph quantized = quantized_for(GENERATE("litert", "nnapi", "onnx"), net.graph, net.samples());
  CHECK(sqnr_on(net.samples(4), scores_of(net.graph), scores_of(quantized)) > 29);
}

TEST_CASE("pixels normalized to -1..1 do not all fall between two codes") {
  Net net;
  net.finish(net.conv(net.input, Array::floats({4, 1, 1, 1}, {1, 1, 1, 1}), Array({.shape = {4}})));
  std::vector<float> pixels;
  for (int value = 0; value < 256; ++value) pixels.push_back(static_cast<float>(value) / 127.5F - 1);
  NoiseSamples samples = net.samples(1);
  samples.replaced = {{0, Array::floats(net.graph.shape(net.input), pixels)}};
  // Errors of half a step leave 43 dB, and evenly spread ones 48.
  CHECK(sqnr_on(samples, net.graph,
                quantize_graph(net.graph, samples, {}, {.per_tensor = true, .fast = true}).graph) > 46);
}

TEST_CASE("keeping any one layer in float does not make a model worse") {
  const std::string_view style = GENERATE("detector", "excited");
  const UnevenNet net(style);
  const double plain = net.unseen_sqnr(quantized_for("nnapi", net.graph, net.samples(), {.fast = true}));
  for (const Node& layer : layers_of(net.graph)) {
    CAPTURE(style, layer.name);
    const QuantizeOptions options = {.fast = true, .keep_float = {layer.name}};
    CHECK(net.unseen_sqnr(quantized_for("nnapi", net.graph, net.samples(), options)) > plain - 1);
  }
}

TEST_CASE("gains pass through SiLU and hard-swish in any spelling, and the float result stays") {
  const std::string_view style = GENERATE("detector", "excited");
  const TargetRules rules = GENERATE(target_rules("nnapi", 29), target_rules("nnapi"), target_rules("onnx"));
  CAPTURE(style, rules.name, rules.api_level.value_or(0));
  const UnevenNet net(style);
  Graph lowered = net.graph;
  lower_for_target(lowered, rules);
  const NoiseSamples samples = net.samples();
  quantizer::UsedSamples some = {samples, {0, 1, 2, 3, 4, 5, 6, 7}};
  const QuantizeOptions options;
  const Graph gated = quantizer::equalize_ranges({lowered, some, 256}, {rules, options}).value();
  CHECK(layers_of(gated).size() > layers_of(lowered).size());
  CHECK(net.unseen_sqnr(gated) > 110);
}

}  // namespace
}  // namespace qport::test
