// Each way in which a gain gets past an obstacle leaves the float result alone, and wins accuracy.
#include <catch2/catch.hpp>

#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/reshaping.h"
#include "test/quantizer/uneven_nets.h"

namespace qport::test {
namespace {

constexpr Function kHardSwish = {FunctionKind::HardSwish};
constexpr int64_t kChannels = 8;

Graph equalized(const Net& net) {
  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions options;
  return quantizer::equalize_ranges(net.calibrated(), {rules, options}).value();
}

// The weights of the first channel along the axis are multiplied.
Array with_first_times(Array filter, int64_t axis, float factor) {
  std::vector<float> factors(filter.shape()[axis], 1);
  factors[0] = factor;
  quantizer::scale_along(filter, axis, factors);
  return filter;
}

Array zeros(int64_t channels = kChannels) { return Array({.shape = {channels}}); }

double per_tensor_sqnr(const Net& net, const QuantizeOptions& options = {}) {
  return sqnr_on(NoiseSamples(net.graph.shape(net.input), 32, 9000), net.graph,
                 net.quantized(options, per_tensor_rules()).graph);
}

TEST_CASE("a gain passes a constant that is added before a padded layer") {
  Net net;
  const Shape shape = GENERATE(Shape{}, Shape{kChannels, 1, 1}, Shape{1, kChannels, 8, 8});
  TensorId x = net.conv(net.input, with_first_times(net.weights({kChannels, 4, 1, 1}), 0, 200), zeros());
  x = net.build.unary(kHardSwish, x);
  x = net.build.binary(BinaryKind::Add, x, net.build.constant(net.random.floats(shape, 0.1F, 0.3F)));
  net.finish(net.conv(x, with_first_times(net.weights({4, kChannels, 3, 3}), 1, 0.005F), zeros(4)));
  CHECK(net.sqnr_of(equalized(net)) > kExactDb);
  CHECK(per_tensor_sqnr(net, {.fast = true}) > per_tensor_sqnr(net, {.equalize = false, .fast = true}) + 15);
}

TEST_CASE("channels that lie below zero are turned over, so that all use the same codes") {
  Net net;
  const Function activation = GENERATE(Function{}, kHardSwish, Function{FunctionKind::Silu});
  Array filter = net.weights({kChannels, 4, 1, 1});
  for (float& weight : filter.mutable_values<float>()) weight /= 10;
  const Array bias = Array::floats({kChannels}, {2, -2, 2, -2, 2, -2, 2, -2});
  const TensorId x = net.conv(net.input, filter, bias);
  net.finish(net.conv(activation.is_identity() ? x : net.build.unary(activation, x), 4));

  Net turned = {};
  turned.graph = equalized(net);
  CHECK(net.sqnr_of(turned.graph) > kExactDb);
  const quantizer::Calibration after = turned.calibrated();
  CHECK(after.tensor_range(layers_of(turned.graph).front().output).low == 0);
}

TEST_CASE("no channel is turned over before a ReLU or a maximum") {
  Net net;
  const TensorId x = net.conv(net.input, with_first_times(net.weights({kChannels, 4, 1, 1}), 0, 50),
                              net.random.floats({kChannels}, -1.5F, -0.5F));
  const Operator op = GENERATE(Operator{Unary{Function::relu()}}, Operator{Unary{Function::leaky(0.5F)}},
                               Operator{Pool{PoolKind::Max, {2, 2}}}, Operator{AdaptivePool{PoolKind::Max}});
  net.finish(net.conv(net.build.add(op, {x}), 4, {}, 1));
  CHECK(net.sqnr_of(equalized(net)) > kExactDb);
}

TEST_CASE("a block's source gets gains of its own where the residual sum would hold them back") {
  Net net;
  // The first channel is narrow at the source, where the block leans on it, and wide in the sum.
  const TensorId x =
      net.conv(net.input, with_first_times(net.weights({kChannels, 4, 3, 3}), 0, 0.01F), zeros());
  const Array block =
      with_first_times(with_first_times(net.weights({kChannels, kChannels, 1, 1}), 1, 100), 0, 4);
  net.finish(net.conv(net.build.binary(BinaryKind::Add, x, net.conv(x, block, zeros())), 4));
  const Graph graph = equalized(net);
  CHECK(layers_of(graph).size() == layers_of(net.graph).size() + 1);
  CHECK(net.sqnr_of(graph) > kExactDb);
  CHECK(per_tensor_sqnr(net, {.fast = true}) > per_tensor_sqnr(net, {.equalize = false, .fast = true}) + 12);
}

TEST_CASE("repeating a bundle's channels keeps the float result") {
  Net net;
  const TensorId x = net.build.unary(kHardSwish, net.conv(net.input, kChannels));
  const TensorId shifted =
      net.build.binary(BinaryKind::Add, x,
                       net.build.constant(net.random.floats(GENERATE(Shape{}, Shape{1, kChannels, 1, 1}))));
  const TensorId block =
      net.conv(net.conv(shifted, kChannels, Function::relu(), 3, kChannels), kChannels, {}, 1);
  const TensorId sum = net.build.binary(BinaryKind::Add, x, block);
  const TensorId gate = net.conv(net.build.add(AdaptivePool{}, {sum}), kChannels, {}, 1);
  const TensorId sliced = net.conv(net.build.binary(BinaryKind::Mul, sum, gate), 6);
  net.finish(net.conv(net.build.slice(sliced, 1, 0, 3), 4));

  Graph graph = net.graph;
  const std::vector<quantizer::Bundle> bundles = quantizer::find_bundles(graph, Uses(graph));
  REQUIRE(bundles.size() == 1);  // neither a map that is sliced nor an output is one
  quantizer::repeat_channels(graph, bundles[0], {0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 7});
  CHECK(net.sqnr_of(graph) > kExactDb);
}

TEST_CASE("the channel whose rounding costs most is repeated, and its copies round differently") {
  Net net;
  const TensorId x = net.build.unary(kHardSwish, net.conv(net.input, kChannels));
  // The first channel lies far from zero, so few of its codes are used.
  net.graph.tensors[layers_of(net.graph)[0].inputs[kBias]].value->mutable_values<float>()[0] = 40;
  const Array filter = with_first_times(net.weights({64, kChannels, 1, 1}), 1, 2);
  Array bias = zeros(64);
  for (int64_t o = 0; o < 64; ++o)
    bias.mutable_values<float>()[o] = -40 * filter.values<float>()[o * kChannels];
  net.finish(net.conv(net.conv(x, filter, bias), 24));

  const Graph graph = net.quantized({}, per_tensor_rules()).graph;
  const std::vector<int64_t>& channels = graph.tensors[layers_of(graph)[0].output].origin.channels;
  CHECK(std::ranges::count(channels, 0) >= 6);
  CHECK(per_tensor_sqnr(net) > per_tensor_sqnr(net, {.fast = true}) + 4);
}

TEST_CASE("importance is the same whether SiLU is one operator or spelled out") {
  const auto importance_of_input = [](bool is_spelled_out) {
    Net net;
    TensorId x = net.input;
    for (int layer = 0; layer < 8; ++layer) {
      x = net.conv(x, 4, {}, 1);
      x = is_spelled_out ? net.build.binary(BinaryKind::Mul, x, net.build.unary({FunctionKind::Sigmoid}, x))
                         : net.build.unary({FunctionKind::Silu}, x);
    }
    net.finish(x);
    const quantizer::Calibration calibration = net.calibrated();
    return calibration.importance[calibration.channels.id(net.input, 0)];
  };
  CHECK(importance_of_input(true) == Approx(importance_of_input(false)).epsilon(0.01));
}

}  // namespace
}  // namespace qport::test
