// Transformers: what runs on integers, and that the changes to the float graph are exact and worth making.
#include <catch2/catch.hpp>
#include <cmath>

#include "ir/integer_product.h"
#include "passes/passes.h"
#include "quantizer/reshaping/reshaping.h"
#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

constexpr int64_t kTokens = 64;
constexpr int64_t kHeads = 2;
constexpr int64_t kWidth = 16;

// One block of a vision transformer, as PyTorch exports it.
class TransformerNet : public Net {
 public:
  struct Traits {
    float unevenness = 1;  // between channels of the queries, keys and values, which the float result hides
    std::optional<float> mask;
    float sharpness = 0.2F;  // the factor on the queries
  };

  explicit TransformerNet(const Traits& traits) {
    const TensorId map = build.reshape(conv(input, kWidth), {1, kWidth, kTokens});
    const TensorId tokens = build.transpose(map, {0, 2, 1});
    const TensorId heads =
        build.transpose(build.reshape(projections(build.add(Normalize{2}, {tokens}), traits.unevenness),
                                      {1, kTokens, 3, kHeads, kWidth / kHeads}),
                        {2, 0, 3, 1, 4});
    const auto part = [&](int64_t index) {
      return build.reshape(build.slice(heads, 0, index, index + 1), {1, kHeads, kTokens, kWidth / kHeads});
    };
    const TensorId queries = build.binary(BinaryKind::Mul, part(0), build.scalar(traits.sharpness));
    TensorId scores = build.add(MatMul{}, {queries, build.transpose(part(1), {0, 1, 3, 2})});
    if (traits.mask) scores = build.binary(BinaryKind::Add, scores, causal_mask(*traits.mask));
    const TensorId mixed = build.add(MatMul{}, {build.add(Softmax{3}, {scores}), part(2)});
    Array filter = weights({kWidth, kWidth});
    for (int64_t i = 0; i < filter.elements(); ++i)
      filter.mutable_values<float>()[i] /= gain(i % kWidth, traits.unevenness);
    finish(build.layer(Dense{}, build.reshape(build.transpose(mixed, {0, 2, 1, 3}), {1, kTokens, kWidth}),
                       filter));
  }

  Graph simplified() const {
    Graph copy = graph;
    passes::simplify(copy);
    return copy;
  }

 private:
  static float gain(int64_t channel, float unevenness) {
    return std::pow(unevenness, static_cast<float>(channel % 4) / 3);
  }

  // A query's gain is the inverse of its key's. Keys also get offsets, which softmax does not see.
  TensorId projections(TensorId x, float unevenness) {
    Array filter = weights({3 * kWidth, kWidth});
    Array bias = random.floats({3 * kWidth}, -0.5F, 0.5F);
    for (int64_t row = 0; row < 3 * kWidth; ++row) {
      const float factor = row < kWidth ? 1 / gain(row, unevenness) : gain(row, unevenness);
      for (float& weight : filter.mutable_values<float>().subspan(row * kWidth, kWidth)) weight *= factor;
      bias.mutable_values<float>()[row] *= row / kWidth == 1 ? factor * unevenness : factor;
    }
    return build.layer(Dense{}, x, filter, bias);
  }

  TensorId causal_mask(float value) {
    Array mask({.shape = {kTokens, kTokens}});
    for (int64_t i = 0; i < mask.elements(); ++i)
      mask.mutable_values<float>()[i] = i % kTokens > i / kTokens ? value : 0;
    return build.constant(mask);
  }
};

int integer_products(const Graph& graph) {
  return static_cast<int>(std::ranges::count_if(graph.nodes, [&](const Node& node) {
    return node.as<MatMul>() != nullptr &&
           is_integer_product(graph.type(node.inputs[0]), graph.type(node.inputs[1]));
  }));
}

Graph quantized_transformer(const TransformerNet& net, const TargetRules& rules,
                            const QuantizeOptions& options = {}) {
  return quantize_graph(net.simplified(), net.samples(), rules, options).graph;
}

// A normalization over channels of which one lies far from zero, as in the residual stream of a transformer.
void add_uneven_normalized_layer(Net& net) {
  Array filter = net.weights({kWidth, 4, 3, 3});
  Array bias({.shape = {kWidth}});
  bias.mutable_values<float>()[0] = 100;
  const TensorId pixels = net.build.transpose(net.conv(net.input, filter, bias), {0, 2, 3, 1});
  Array next = net.weights({4, kWidth});
  for (int64_t row = 0; row < 4; ++row) next.mutable_values<float>()[row * kWidth] = 0;
  net.finish(net.build.layer(Dense{}, net.build.add(Normalize{3}, {pixels}), next));
}

}  // namespace

TEST_CASE("attention's scale goes into its queries' weights") {
  const TransformerNet net({});
  const Graph graph = net.simplified();
  CHECK(std::ranges::none_of(graph.nodes, [](const Node& node) { return node.as<Binary>() != nullptr; }));
  CHECK(net.sqnr_of(graph) > 100);
}

TEST_CASE("balancing attention leaves the float result alone") {
  const TransformerNet net({30, GENERATE(std::optional<float>(), std::optional(-kInfinity))});
  const TargetRules rules = GENERATE(TargetRules{}, per_tensor_rules());
  const QuantizeOptions options;
  const NoiseSamples samples = net.samples(4);
  quantizer::UsedSamples used = {samples, {0, 1, 2, 3}};
  Graph graph = net.simplified();
  quantizer::balance_attention(graph, {rules, options}, used, 256);
  CHECK(net.sqnr_of(graph) > 85);
}

TEST_CASE("attention runs on integers, however uneven its channels are") {
  const TargetRules rules = GENERATE(TargetRules{}, per_tensor_rules());
  const TransformerNet even({});
  const TransformerNet uneven({30});
  const Graph graph = quantized_transformer(uneven, rules);
  CHECK(integer_products(graph) == 2);
  CHECK(uneven.sqnr_of(graph) > 22);
  CHECK(uneven.sqnr_of(graph) > even.sqnr_of(quantized_transformer(even, rules)) - 3);
  CHECK(uneven.sqnr_of(graph) >
        uneven.sqnr_of(quantized_transformer(uneven, rules, {.equalize = false})) + 10);
}

TEST_CASE("a row that attends to all tokens alike keeps its small shares") {
  const TransformerNet net({30});
  // Rounded as they are, they leave 31.4 dB.
  CHECK(net.sqnr_of(quantized_transformer(net, {})) > 32.5);
}

TEST_CASE("a mask of any size sets no range") {
  const TargetRules rules = GENERATE(TargetRules{}, per_tensor_rules());
  const TransformerNet net({1, GENERATE(-100.0F, -1e9F, -3.4e38F, -kInfinity)});
  const Graph graph = quantized_transformer(net, rules, {.fast = true});
  CHECK(integer_products(graph) == 2);
  CHECK(net.sqnr_of(graph) > 22);
}

TEST_CASE("attention is float where more than 8 bits are asked for") {
  const TransformerNet net({});
  CHECK(integer_products(quantized_transformer(net, {}, {.activations = DataType::QS16, .fast = true})) == 0);
  CHECK(integer_products(quantized_transformer(net, float_between_rules(), {.fast = true})) == 0);
  CHECK(integer_products(quantized_transformer(net, {}, {.activations = DataType::QS4, .fast = true})) == 2);
}

TEST_CASE("scores too far apart for 8 bits stay float where they would be rounded") {
  const TransformerNet net({.sharpness = 8});
  const Graph graph = quantized_transformer(net, per_tensor_rules(), {.fast = true});
  CHECK(integer_products(graph) == 1);
  const Graph native = quantized_transformer(net, {}, {.fast = true});
  CHECK(integer_products(native) == 2);
  CHECK(net.sqnr_of(graph) > net.sqnr_of(native) - 3);
}

TEST_CASE("gains and offsets cross a normalization under a per-tensor rule") {
  Net net;
  add_uneven_normalized_layer(net);
  const double plain = net.sqnr_of(net.quantized({.equalize = false}, per_tensor_rules()).graph);
  const double equalized = net.sqnr_of(net.quantized({}, per_tensor_rules()).graph);
  CHECK(equalized > 33);
  CHECK(equalized > plain + 10);
}

TEST_CASE("a normalization between transposes rounds its own channels") {
  Net net;
  const TensorId pixels = net.build.transpose(net.conv(net.input, kWidth), {0, 2, 3, 1});
  net.finish(net.conv(net.build.transpose(net.build.add(Normalize{3}, {pixels}), {0, 3, 1, 2}), 4));
  const Graph graph = net.quantized({.fast = true}).graph;
  const auto norm =
      std::ranges::find_if(graph.nodes, [](const Node& node) { return node.as<Normalize>() != nullptr; });
  CHECK(graph.type(norm->output).quant.axis == 3);
  CHECK(std::ssize(graph.type(norm->output).quant.factors) == kWidth);
  CHECK(net.sqnr_of(graph) > 33);
}

}  // namespace qport::test
