#include <catch2/catch.hpp>

#include "ir/file/qpm.h"
#include "quantizer/reshaping/reshaping.h"
#include "runtime/session.h"
#include "support/parallel.h"
#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

using Catch::Contains;

constexpr Function kSilu = {FunctionKind::Silu};

// A residual, a squeeze-excite gate, a pool, a concat, a resize and a deconvolution, then a softmax tail.
void add_mixed_network(Net& net) {
  Builder& build = net.build;
  build.set_name("stem");
  const TensorId stem = net.conv(net.input, 8, Function::relu());
  build.set_name("body");
  TensorId x = net.conv(stem, 8, {FunctionKind::HardSwish}, 3, 8);
  x = build.add(ConvBias{.activation = Function::relu()},
                {x, build.constant(net.weights({8, 8, 1, 1})), build.constant(net.random.floats({8})), stem});
  x = build.binary(BinaryKind::Mul, x,
                   net.conv(build.add(AdaptivePool{}, {x}), 8, {FunctionKind::Sigmoid}, 1));
  const TensorId small = build.add(Pool{PoolKind::Max, {2, 2}, {.strides = {2, 2}}}, {x});
  const TensorId up = build.layer(Deconv{{.strides = {2, 2}}}, small, net.weights({4, 8, 2, 2}));
  x = build.add(Concat{1}, {up, build.add(Resize{.height_factor = 2, .width_factor = 2}, {small})});
  build.set_name("head");
  net.finish(build.add(Softmax{1}, {net.conv(build.add(ChannelShuffle{2}, {x}), 5)}));
}

DataType operand_type(const Graph& graph, const Node& layer, LayerInput operand) {
  return graph.type(layer.inputs[operand]).dtype;
}

TEST_CASE("by default every layer is 8-bit, and floats appear only at the two ends") {
  Net net;
  add_mixed_network(net);
  const QuantizeResult result = net.quantized();
  const Graph& graph = result.graph;
  for (const Node& layer : layers_of(graph)) {
    CHECK(operand_type(graph, layer, kSource) == DataType::QS8);
    CHECK(operand_type(graph, layer, kFilter) == DataType::QS8);
    CHECK(operand_type(graph, layer, kBias) == DataType::QS32);
  }
  CHECK(std::ranges::count_if(graph.nodes, [](const Node& node) { return node.as<Convert>() != nullptr; }) ==
        1);
  CHECK(graph.type(layers_of(graph).back().output).dtype == DataType::F32);
  CHECK(result.integer_layers == 6);
  CHECK(net.sqnr_of(graph) > 30);
}

TEST_CASE("every range method gives a working model") {
  Net net;
  add_mixed_network(net);
  for (const RangeMethod method :
       {RangeMethod::MinMax, RangeMethod::Percentile, RangeMethod::Kl, RangeMethod::Mse}) {
    CAPTURE(method);
    CHECK(net.sqnr_of(net.quantized({.method = method}).graph) > 28);
    CHECK(net.sqnr_of(net.quantized({.method = method, .per_tensor = true}).graph) > 25);
  }
}

TEST_CASE("more bits give less noise, and 4 bits spare the first, the last and depthwise layers") {
  Net net;
  add_mixed_network(net);
  const auto with_activations = [&](DataType dtype) {
    return net.sqnr_of(net.quantized({.activations = dtype}).graph);
  };
  CHECK(with_activations(DataType::QS16) > with_activations(DataType::QS8) + 3);
  CHECK(with_activations(DataType::QU8) == Approx(with_activations(DataType::QS8)).margin(1));
  CHECK(with_activations(DataType::QU4) > 10);

  const Graph graph = net.quantized({.weights = DataType::QS4, .activations = DataType::QS4}).graph;
  const std::vector<Node> layers = layers_of(graph);
  for (const Node& layer : layers) {
    const DataType expected =
        &layer == &layers.front() || &layer == &layers.back() ? DataType::QS8 : DataType::QS4;
    CHECK(operand_type(graph, layer, kSource) == expected);
    CHECK(operand_type(graph, layer, kFilter) == (layer_groups(layer.op) > 1 ? DataType::QS8 : expected));
  }
  CHECK(net.sqnr_of(graph) > 10);
}

TEST_CASE("per-tensor and symmetric mean what they say") {
  Net net;
  add_mixed_network(net);
  for (const Tensor& tensor :
       net.quantized({.symmetric_activations = true, .per_tensor = true}).graph.tensors) {
    CHECK_FALSE(tensor.type.quant.per_channel());
    CHECK(tensor.type.quant.zero_point(0) == 0);
  }
}

TEST_CASE("the layer-by-layer steps win back what 4-bit weights lose") {
  Net net;
  TensorId x = net.conv(net.input, 24, Function::relu(), 1);
  for (int layer = 0; layer < 2; ++layer) x = net.conv(x, 24, Function::relu(), 1);
  net.finish(net.conv(x, 8, {}, 1));
  const auto with = [&](bool correct_bias, bool refit) {
    return net.sqnr_of(
        net.quantized({.weights = DataType::QS4, .correct_bias = correct_bias, .refit = refit}).graph);
  };
  CHECK(with(true, false) > with(false, false) + 1);
  CHECK(with(true, true) > with(true, false) + 3);

  const QuantizeResult fast = net.quantized({.weights = DataType::QS4, .fast = true});
  CHECK(fast.refitted_layers == 0);
  CHECK(net.sqnr_of(fast.graph) > with(false, false) + 1);
}

TEST_CASE("a global average gets a scale of its own where pools must keep their map's") {
  TargetRules rules = per_tensor_rules();
  rules.operators = {{AdaptivePool{}, {ScaleRule::KeepsScale}},
                     {Pool{PoolKind::Average}, {ScaleRule::KeepsScale}}};
  Net net;
  const float factor = GENERATE(1.0F, 3.0F);  // the larger map is pooled into cells first
  const TensorId map = net.conv(net.input, net.weights({8, 4, 1, 1}), Array({.shape = {8}}));
  const TensorId larger = net.build.add(Resize{.height_factor = factor, .width_factor = factor}, {map});
  const TensorId average = net.build.add(AdaptivePool{}, {larger});
  net.finish(net.conv(average, net.weights({4, 8, 1, 1}), Array({.shape = {4}})));

  Graph rewritten = net.graph;
  const QuantizeOptions options;
  quantizer::turn_averages_into_layers(rewritten, {rules, options});
  CHECK(layers_of(rewritten).size() == 3);
  CHECK(net.sqnr_of(rewritten) > 110);
  CHECK(net.sqnr_of(net.quantized({}, rules).graph) >
        net.sqnr_of(net.quantized({.equalize = false}, rules).graph) + 6);
}

TEST_CASE("a channel that calibration never saw fire has room to, if its neighbours each fired once") {
  constexpr int64_t kChannels = 16;
  Graph graph;
  Builder build(graph);
  Array identity({.shape = {kChannels, kChannels}});
  for (int64_t c = 0; c < kChannels; ++c) identity.mutable_values<float>()[c * kChannels + c] = 1;
  const TensorId features = build.layer(Dense{}, build.input("x", {.shape = {1, kChannels}}), identity);
  build.output("y", build.layer(Dense{}, features, identity));

  constexpr float kPeak = 20;
  const auto firing = [&](int64_t channel) {
    Array sample({.shape = {1, kChannels}});
    sample.mutable_values<float>()[channel] = kPeak;
    return sample;
  };
  NoiseSamples samples({1, kChannels}, 100);
  for (int64_t c = 1; c < kChannels; ++c) samples.replaced.emplace_back(c, firing(c));
  const TargetRules rules = GENERATE(TargetRules{}, per_tensor_rules());
  Session session(quantize_graph(graph, samples, rules, {.fast = true}).graph);
  CHECK(to_floats(session.run(std::vector{firing(0)})[0])[0] == Approx(kPeak).epsilon(0.05));
}

TEST_CASE("narrow channels behind a SiLU survive under every rule") {
  Net net;
  net.finish(net.conv(net.uneven_block(net.input, kSilu, 500), 4));
  const double plain = net.sqnr_of(net.quantized({.equalize = false}, per_tensor_rules()).graph);
  CHECK(net.sqnr_of(net.quantized().graph) > plain + 15);
  CHECK(net.sqnr_of(net.quantized({}, per_tensor_rules()).graph) > plain + 10);
  CHECK(net.sqnr_of(net.quantized({}, float_between_rules()).graph) > plain + 15);
}

TEST_CASE("splitting channels keeps the float result and the multiply-accumulates") {
  Net net;
  const TensorId block = net.uneven_block(net.uneven_block(net.input, kSilu, 100), kSilu, 100);
  const bool ends_in_a_layer = GENERATE(true, false);
  net.finish(net.conv(
      ends_in_a_layer ? block : net.build.unary({FunctionKind::Tanh}, net.build.add(AdaptivePool{}, {block})),
      4));
  const NoiseSamples samples = net.samples();
  quantizer::UsedSamples some = {samples, {0, 1, 2, 3}};
  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions options;
  const Graph split = quantizer::split_channels({net.graph, some, 256}, {rules, options}).value();
  const auto work = [](const Graph& graph) {
    int64_t total = 0;
    for (const Node& node : graph.nodes) total += multiply_accumulates(graph, node);
    return total;
  };
  CHECK(layers_of(split).size() == 17);
  CHECK(work(split) == work(net.graph));
  CHECK(net.sqnr_of(split) > 120);
}

TEST_CASE("a target's scale rules are obeyed") {
  TargetRules rules = per_tensor_rules();
  rules.operators = {{Unary{{FunctionKind::Sigmoid}}, {ScaleRule::Fixed, 1.0F / 256, 0}},
                     {AdaptivePool{}, {ScaleRule::KeepsScale}},
                     {Binary{BinaryKind::Mul}, {ScaleRule::AboveProduct}},
                     {Deconv{}, {ScaleRule::FloatOnly}}};
  Net net;
  const TensorId x = net.conv(net.input, 4);
  const TensorId gate = net.build.unary({FunctionKind::Sigmoid}, net.build.add(AdaptivePool{}, {x}));
  const TensorId y = net.conv(net.build.binary(BinaryKind::Mul, x, gate), 4);
  net.build.set_name("up");
  net.finish(net.build.layer(Deconv{}, y, net.weights({4, 4, 2, 2})));
  const QuantizeResult result = net.quantized({.equalize = false}, rules);
  const Graph& graph = result.graph;
  const auto node_for = [&](std::string_view label) {
    return *std::ranges::find(graph.nodes, label, [](const Node& node) { return operator_label(node.op); });
  };
  CHECK(graph.type(node_for("Sigmoid").output).quant == Quantization{1.0F / 256, {}, {-128}});
  const Node pool = node_for("AdaptiveAveragePool");
  CHECK(same_encoding(graph.type(pool.inputs[0]), graph.type(pool.output)));
  CHECK(result.float_layers == std::vector<std::string>{"up"});
  CHECK(graph.rounding == Rounding::FixedPoint);
  CHECK(net.sqnr_of(graph) > 30);
  CHECK_THROWS_WITH(net.quantized({.activations = DataType::QS16}, rules),
                    Contains("has no QS16 activations"));
}

TEST_CASE("layers stay float by name, and a pattern that matches nothing is refused") {
  Net net;
  add_mixed_network(net);
  const QuantizeResult result = net.quantized({.keep_float = {"st*", "head"}});
  CHECK(result.float_layers == std::vector<std::string>{"stem", "head#2"});
  CHECK(operand_type(result.graph, layers_of(result.graph)[0], kFilter) == DataType::F32);
  CHECK_THROWS_WITH(net.quantized({.keep_float = {"stme"}}), Contains("'stme' matches no node"));
}

TEST_CASE("a limit on SQNR widens the tensor that does the harm, or is reported as missed") {
  Net net;
  // The next layer takes the difference of two nearly equal channels, so their rounding is all that it sees.
  net.build.set_name("twins");
  const TensorId twins =
      net.conv(net.input, Array::floats({2, 4, 1, 1}, {1, 1, 0, 0, 1, 1, 0.01F, 0}), Array({.shape = {2}}));
  net.build.set_name("rest");
  const TensorId difference =
      net.conv(twins, Array::floats({1, 2, 1, 1}, {-100, 100}), Array({.shape = {1}}));
  net.finish(net.conv(net.conv(difference, 8, Function::relu()), 4));

  const auto quantized_to = [&](double least_db) {
    return quantize_graph(net.graph, net.samples(), {}, {},
                          [&](const Graph& model) { return net.sqnr_of(model) >= least_db; });
  };
  CHECK(net.sqnr_of(net.quantized().graph) < 10);
  const QuantizeResult result = quantized_to(20);
  CHECK(result.limits_hold);
  CHECK(net.sqnr_of(result.graph) >= 20);
  CHECK(std::ranges::count(result.widened, "twins", &WidenedTensor::name) >= 1);
  CHECK(result.widened.size() <= 3);
  CHECK_FALSE(quantized_to(150).limits_hold);
}

TEST_CASE("the search for widenings keeps the tuning of the layers that it does not touch") {
  Net net;
  add_mixed_network(net);
  std::vector<Graph> tried;
  const QuantizeResult result = quantize_graph(net.graph, net.samples(), {}, {}, [&](const Graph& model) {
    tried.push_back(model);
    return tried.size() > 1;
  });
  REQUIRE_FALSE(result.widened.empty());
  const auto biases = [](const Graph& graph) {
    std::vector<Array> values;
    for (const Node& layer : layers_of(graph)) values.push_back(*graph.constant(layer.inputs[kBias]));
    return values;
  };
  const auto kept_in = [&](const Graph& graph) {
    return std::ranges::count_if(biases(graph), [&](const Array& bias) {
      return std::ranges::count(biases(tried.front()), bias) > 0;
    });
  };
  CHECK(kept_in(result.graph) >= 4);
  CHECK(kept_in(net.quantized({.fast = true}).graph) == 0);
}

TEST_CASE("the file is the same on any number of threads") {
  Net net;
  add_mixed_network(net);
  net.finish(net.conv(net.conv(net.conv(net.input, 32, Function::relu()), 32, kSilu), 4));
  const int usual = thread_count();
  const auto file_on = [&](int threads, const TargetRules& rules) {
    set_thread_count(threads);
    return serialize_qpm(net.quantized({}, rules).graph);
  };
  CHECK((file_on(1, {}) == file_on(3, {})));
  CHECK((file_on(1, per_tensor_rules()) == file_on(2, per_tensor_rules())));
  set_thread_count(usual);
}

TEST_CASE("too few samples draw a warning, and a quantized model is refused") {
  Net net;
  net.finish(net.conv(net.input, 4));
  const Warnings warnings;
  const Graph graph = quantize_graph(net.graph, net.samples(1)).graph;
  CHECK_THAT(warnings.text, Contains("only 1 sample"));
  CHECK_THROWS_WITH(quantize_graph(graph, net.samples()), Contains("already quantized"));
}

}  // namespace
}  // namespace qport::test
