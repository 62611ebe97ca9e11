// Faults that users of other quantizers have met, each on the smallest network that shows it.
#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <cmath>

#include "quantizer/calibration/calibration.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/scales/range_methods.h"
#include "runtime/session.h"
#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

using Catch::Contains;

// Ordinary 8-bit rounding of a few small layers leaves about 40 dB; each of these faults leaves under 20.
constexpr double kHealthyDb = 30;

Array filled(Shape shape, float value) { return Random().floats(std::move(shape), value, value); }

void check_healthy_under_every_rule(const Net& net) {
  for (const TargetRules& rules : {TargetRules{}, per_tensor_rules(), float_between_rules()}) {
    CAPTURE(rules.name);
    CHECK(net.sqnr_of(net.quantized({}, rules).graph) > kHealthyDb);
  }
}

TEST_CASE("tiny weights under a large bias do not overflow it") {
  Net net;
  net.finish(net.conv(net.input, filled({2, 4, 1, 1}, 1e-7F), Array::floats({2}, {5, -4.5})));
  check_healthy_under_every_rule(net);
}

TEST_CASE("a vanishing channel does not make per-channel scales worse than per-tensor ones") {
  Net net;
  Array filter = net.weights({4, 1, 3, 3});
  for (float& weight : filter.mutable_values<float>().first(9)) weight *= 1e-12F;
  net.finish(net.conv(net.conv(net.input, filter, Array::floats({4}, {1, 0, 0, 0}), Function::relu()), 4));
  const double per_channel = net.sqnr_of(net.quantized().graph);
  CHECK(per_channel > kHealthyDb);
  CHECK(per_channel >= net.sqnr_of(net.quantized({.per_tensor = true}).graph));
}

TEST_CASE("all-zero filters get usable scales and keep their bias") {
  Net net;
  Array filter = net.weights({3, 4, 1, 1});
  std::ranges::fill(filter.mutable_values<float>().subspan(4), 0);
  net.finish(net.conv(net.conv(net.input, filter, Array::floats({3}, {0, 0, 1}), Function::relu()), 4));
  check_healthy_under_every_rule(net);  // the verifier refuses a scale that is not positive and finite
}

TEST_CASE("a tensor that is always zero is named, and spoils nothing") {
  Net net;
  net.build.set_name("silent");
  const TensorId dead = net.conv(net.input, net.weights({1, 4, 1, 1}), filled({1}, -1e3), Function::relu());
  net.finish(net.build.binary(BinaryKind::Add, net.conv(dead, 4), net.conv(net.input, 4)));
  const Warnings warnings;
  check_healthy_under_every_rule(net);
  CHECK_THAT(warnings.text, Contains("zero for every calibration sample") && Contains("'silent'"));
}

TEST_CASE("a sample with NaN is named and left out; with no other sample, it is refused") {
  Net net;
  net.finish(net.conv(net.conv(net.input, 4), 4));
  NoiseSamples samples = net.samples();
  samples.replaced = {{0, filled({1, 4, 8, 8}, std::nanf(""))}};
  const Warnings warnings;
  CHECK(net.sqnr_of(quantize_graph(net.graph, samples).graph) > kHealthyDb);
  CHECK_THAT(warnings.text, Contains("NaN") && Contains("sample 0 in tensor 'x'"));

  NoiseSamples only = net.samples(1);
  only.replaced = samples.replaced;
  CHECK_THROWS_WITH(quantize_graph(net.graph, only), Contains("every calibration sample gives NaN"));
}

TEST_CASE("full-scale products sum without saturating on every instruction set") {
  Graph graph;
  Builder build(graph);
  const Array codes = Array::integers({DataType::QU8, {1, 2, 1, 1}}, Shape{255, 255});
  const Array filter = Array::integers({DataType::QS8, {1, 2, 1, 1}}, Shape{127, 127});
  build.output("y", build.layer(ConvBias{}, build.input("x", codes.type()), filter));
  for (const std::string& isa : available_isas()) {
    CHECK(to_floats(Session(graph, {.isa = isa}).run({&codes, 1})[0]) == std::vector<float>{64770});
  }
}

TEST_CASE("ReLU still clamps when the range is symmetric") {
  Net net;
  const TensorId clamped = net.conv(net.input, filled({1, 4, 1, 1}, -1), filled({1}, 0), Function::relu());
  net.finish(net.conv(clamped, filled({1, 1, 1, 1}, 1), filled({1}, 0)));
  const Graph graph = net.quantized({.symmetric_activations = true, .correct_bias = false}).graph;
  const Array ones = filled({1, 4, 8, 8}, 1);
  CHECK(to_floats(Session(graph).run({&ones, 1})[0]) == std::vector<float>(64, 0));
}

TEST_CASE("scores survive beside boxes in one output") {
  Net net;
  const TensorId features = net.conv(net.input, 8, Function::relu());
  const Function sigmoid = {FunctionKind::Sigmoid};
  const TensorId boxes =
      net.build.binary(BinaryKind::Mul, net.conv(features, 4, sigmoid), net.build.scalar(640));
  const TensorId joined = net.build.add(Concat{1}, {boxes, net.conv(features, 4, sigmoid)});
  net.finish(joined);
  net.finish(net.build.slice(joined, 1, 4, 8));
  check_healthy_under_every_rule(net);
}

TEST_CASE("equalization leaves the float result alone, also under a ReLU6 that clips") {
  Net net;
  const TensorId block = net.uneven_block(net.input, Function::relu6(), 20);
  net.finish(net.conv(net.build.binary(BinaryKind::Add, block, net.conv(block, 16)), 4));
  const NoiseSamples samples = net.samples();
  quantizer::UsedSamples all = {samples, {0, 1, 2, 3, 4, 5, 6, 7}};
  const quantizer::Calibration calibration(net.graph, all, 256);
  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions options;
  const Graph equalized = quantizer::equalize_ranges(calibration, {rules, options}).value();
  CHECK(std::ranges::any_of(equalized.tensors,
                            [](const Tensor& tensor) { return !tensor.origin.gains.empty(); }));
  for (const size_t index : all.indices) {
    CHECK(sqnr(Session(net.graph).run(samples.load(index)), Session(equalized).run(samples.load(index))) >
          110);
  }
}

TEST_CASE("layers that share a bias each get their own integer one") {
  Net net;
  const TensorId filter = net.build.constant(net.weights({4, 4, 3, 3}));
  const TensorId bias = net.build.constant(Array::floats({4}, {1, -2, 3, 0.5}));
  const TensorId tenfold = net.build.binary(BinaryKind::Mul, net.input, net.build.scalar(10));
  for (const TensorId source : {net.input, tenfold})
    net.finish(net.build.add(ConvBias{}, {source, filter, bias}));
  check_healthy_under_every_rule(net);
  const Graph graph = net.quantized({.refit = false}).graph;
  const auto bias_step = [&](size_t layer) {
    return graph.type(layers_of(graph)[layer].inputs[kBias]).quant.step(0);
  };
  CHECK(bias_step(1) / bias_step(0) == Approx(10).epsilon(0.01));
}

TEST_CASE("a bias may have the result's shape") {
  Net net;
  const TensorId flat = net.build.reshape(net.conv(net.input, 2), {1, 128});
  net.finish(net.build.layer(Dense{}, flat, net.weights({24, 128}), net.random.floats({1, 24})));
  net.finish(net.conv(net.input, net.weights({2, 4, 3, 3}), net.random.floats({1, 2, 8, 8})));
  check_healthy_under_every_rule(net);
}

TEST_CASE("histogram counts go on past 2^24") {
  Graph graph;
  Builder build(graph);
  const Shape shape = {1, 1, 1024, 1024};
  build.output("y", build.input("x", {.shape = shape}));
  NoiseSamples samples(shape, 2);
  samples.replaced = {{0, filled(shape, 1)}, {1, filled(shape, 1)}};
  std::ranges::fill(samples.replaced[1].second.mutable_values<float>().first(180), 100);
  quantizer::UsedSamples used = {samples, std::vector<size_t>(20, 0)};
  used.indices[0] = 1;
  const quantizer::ChannelStatistics channel =
      quantizer::collect_statistics(graph, quantizer::Channels(graph), used, 256)[0];
  CHECK(channel.nonzero() == 20 << 20);

  // 180 outliers are under a hundred-thousandth of the values, but over a hundred-thousandth of 2^24.
  quantizer::Histogram histogram(channel.range, 256);
  histogram.add(channel, Range::unbounded(), 1);
  CHECK(quantizer::choose_range(histogram, {RangeMethod::Percentile, 99.999, 255, false}).high < 2);
}

// The sanitizer holds freed memory back, so the peak says nothing there.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("memory does not grow with the number of samples") {
  Graph graph;
  Builder build(graph);
  const Shape shape = {1, 1, 64, 64};
  build.output("y",
               build.layer(ConvBias{}, build.input("x", {.shape = shape}), Random().floats({32, 1, 1, 1})));
  const auto peak_kilobytes_after = [&](size_t samples) {
    quantize_graph(graph, NoiseSamples(shape, samples));
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const auto for_few = peak_kilobytes_after(150);
  CHECK(peak_kilobytes_after(1000) - for_few < 20'000);  // keeping the activations would take 430 MB more
}
#endif

TEST_CASE("samples may differ in size") {
  Net net;
  net.finish(net.conv(net.conv(net.input, 4, Function::relu()), 4));
  NoiseSamples samples = net.samples();
  samples.replaced = {{1, net.random.floats({1, 4, 5, 5})}, {2, net.random.floats({1, 4, 6, 9})}};
  CHECK(net.sqnr_of(quantize_graph(net.graph, samples).graph) > kHealthyDb);
}

TEST_CASE("an empty tensor does not break calibration") {
  Net net;
  const TensorId x = net.conv(net.input, 4);
  net.finish(net.conv(net.build.add(Concat{1}, {x, net.build.slice(x, 1, 2, 2)}), 4));
  check_healthy_under_every_rule(net);
}

}  // namespace
}  // namespace qport::test
