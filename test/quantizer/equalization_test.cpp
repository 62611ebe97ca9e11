// Each way in which a gain gets past an obstacle leaves the float result alone, and wins accuracy.
#include <catch2/catch.hpp>

#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/reshaping.h"
#include "test/quantizer/uneven_nets.h"

namespace qport::test {
namespace {

constexpr Function kHardSwish = {FunctionKind::HardSwish};
constexpr int64_t kChannels = 8;

std::optional<Graph> reshaped(const Net& net, decltype(&quantizer::equalize_ranges) step) {
  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions options;
  return step(net.calibrated(), {rules, options});
}

Graph equalized(const Net& net) { return reshaped(net, quantizer::equalize_ranges).value(); }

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

// The first channel is 100 times as wide as the others before the activation, and counts no more after it.
void add_uneven_activation(Net& net, FunctionKind kind, bool on_tokens) {
  const Array widening = with_first_times(net.weights({kChannels, 4}), 0, 100);
  const Array narrowing = with_first_times(net.weights({4, kChannels}), 1, 0.01F);
  const auto layer = [&](TensorId x, const Array& filter) {
    if (on_tokens) return net.build.layer(Dense{}, x, filter);
    const std::span<const float> weights = filter.values<float>();
    return net.conv(
        x, Array::floats({filter.shape()[0], filter.shape()[1], 1, 1}, {weights.begin(), weights.end()}),
        zeros(filter.shape()[0]));
  };
  const TensorId x =
      on_tokens ? net.build.transpose(net.build.reshape(net.input, {1, 4, 64}), {0, 2, 1}) : net.input;
  net.finish(layer(net.build.unary({kind}, layer(x, widening)), narrowing));
}

TEST_CASE("gains take a detour around an activation that can have no gate layer") {
  using enum FunctionKind;
  const auto [kind, on_tokens] = GENERATE(table<FunctionKind, bool>(
      {{Gelu, false}, {Gelu, true}, {GeluTanh, true}, {Mish, false}, {Silu, true}, {HardSwish, true}}));
  const std::string_view target = GENERATE("litert", "onnx", "nnapi");
  CAPTURE(function_name(kind), on_tokens, target);
  Net net;
  add_uneven_activation(net, kind, on_tokens);
  CHECK(net.sqnr_of(equalized(net)) > kExactDb);
  // NNAPI's dense layers have one scale, which leaves the narrow rows few codes whatever the gains are.
  if (on_tokens && target == "nnapi") return;
  const auto sqnr = [&](bool equalize) {
    return net.sqnr_of(quantized_for(target, net.graph, net.samples(), {.equalize = equalize, .fast = true}));
  };
  CHECK(sqnr(true) > sqnr(false) + 15);
}

TEST_CASE("a GELU stays on integers where its channels are alike, or the target wants no float") {
  const auto is_on_codes = [](const Net& net, const TargetRules& rules) {
    const Graph graph = net.quantized({.fast = true}, rules).graph;
    return std::ranges::all_of(graph.nodes, [&](const Node& node) {
      return node.as<Unary>() == nullptr || graph.type(node.output).quantized();
    });
  };
  Net even;
  even.finish(even.conv(even.build.unary({FunctionKind::Gelu}, even.conv(even.input, kChannels)), 4));
  Net uneven;
  add_uneven_activation(uneven, FunctionKind::Gelu, false);
  TargetRules rules = per_tensor_rules();
  CHECK(is_on_codes(even, rules));
  CHECK_FALSE(is_on_codes(uneven, rules));
  rules.float_detours = false;
  CHECK(is_on_codes(uneven, rules));
}

// Its channels lie far from zero, each at a distance of its own.
TensorId off_centre(Net& net, TensorId x) {
  return net.conv(x, net.weights({kChannels, net.graph.shape(x)[1], 1, 1}),
                  net.random.floats({kChannels}, 20, 40));
}

TEST_CASE("offsets pass along a residual stream, and through pools and moves") {
  Net net;
  const TensorId first = off_centre(net, net.input);
  const BinaryKind kind = GENERATE(BinaryKind::Add, BinaryKind::Sub);
  TensorId x = net.build.binary(kind, first, off_centre(net, net.input));
  x = net.build.add(Concat{1}, {net.build.slice(first, 1, 2, 5), x});
  x = net.build.add(Pool{GENERATE(PoolKind::Max, PoolKind::Average), {2, 2}}, {x});
  const Array filter = net.weights({4, kChannels + 3});
  const TensorId y = net.build.layer(Dense{}, net.build.transpose(x, {0, 2, 3, 1}), filter);
  // Only what varies is scored, since the means would hide any error.
  net.finish(net.build.binary(BinaryKind::Sub, net.build.slice(y, 1, 0, 3), net.build.slice(y, 1, 4, 7)));

  Net centred = {};
  centred.graph = reshaped(net, quantizer::centre_channels).value();
  CHECK(net.sqnr_of(centred.graph) > 85);
  const quantizer::Calibration after = centred.calibrated();
  CHECK(after.tensor_range(layers_of(centred.graph).back().inputs[kSource]).width() < 10);
}

TEST_CASE("centred channels win accuracy") {
  Net net;
  const TensorId first = off_centre(net, net.input);
  const Array filter = net.weights({4, kChannels, 1, 1});
  Array bias = zeros(4);
  const std::span<const float> means =
      net.graph.constant(layers_of(net.graph)[0].inputs[kBias])->values<float>();
  for (int64_t i = 0; i < filter.elements(); ++i)
    bias.mutable_values<float>()[i / kChannels] -= filter.values<float>()[i] * means[i % kChannels];
  net.finish(
      net.conv(net.build.binary(BinaryKind::Add, first, net.conv(net.input, kChannels)), filter, bias));
  CHECK(per_tensor_sqnr(net) > per_tensor_sqnr(net, {.equalize = false}) + 8);
}

TEST_CASE("no offset reaches padding, a constant, a function or an output") {
  Net net;
  const TensorId x = off_centre(net, net.input);
  const auto read = [&](TensorId id) { net.finish(net.conv(id, 4, {}, 1)); };
  read(x);
  REQUIRE(reshaped(net, quantizer::centre_channels));
  SECTION("a padded layer") { net.finish(net.conv(x, 4)); }
  SECTION("a pad") { read(net.build.add(Pad{.before = {0, 0, 1, 1}, .after = {0, 0, 1, 1}}, {x})); }
  SECTION("an average that counts its padding") {
    read(net.build.add(Pool{PoolKind::Average, {3, 3}, {.pads = {1, 1, 1, 1}}, false, true}, {x}));
  }
  SECTION("a constant row") {
    read(net.build.add(Concat{2}, {x, net.build.constant(net.random.floats({1, kChannels, 1, 8}))}));
  }
  SECTION("a clamped sum") { read(net.build.add(Binary{BinaryKind::Add, Function::clamp(0, 50)}, {x, x})); }
  SECTION("an output") { net.finish(x); }
  CHECK_FALSE(reshaped(net, quantizer::centre_channels));
}

TEST_CASE("a sum shares its step with operands of about its range, and then does not round") {
  Net net;
  const float share = GENERATE(1.0F, 0.02F);
  const Array filter = net.weights({kChannels, 4, 1, 1});
  Array other = net.weights({kChannels, 4, 1, 1});
  // The second term takes back half of the first, so that the sum is no wider than either.
  for (int64_t i = 0; i < other.elements(); ++i) {
    float& weight = other.mutable_values<float>()[i];
    weight = share * (0.87F * weight - 0.5F * filter.values<float>()[i]);
  }
  const TensorId first = net.conv(net.input, filter, zeros());
  net.finish(net.conv(net.build.binary(BinaryKind::Add, first, net.conv(net.input, other, zeros())), 4));
  const Graph graph = net.quantized({.equalize = false, .fast = true}, per_tensor_rules()).graph;
  const Node& sum =
      *std::ranges::find_if(graph.nodes, [](const Node& node) { return node.as<Binary>() != nullptr; });
  const auto step = [&](TensorId id) { return graph.type(id).quant.scale; };
  CHECK(step(sum.inputs[0]) == Approx(step(sum.output)).epsilon(share == 1 ? 0 : 0.1));
  CHECK((step(sum.inputs[1]) == step(sum.output)) == (share == 1));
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
