// Every convolution algorithm against the reference, on seeded random layers and on the worst cases.
#include <algorithm>
#include <catch2/catch.hpp>

#include "ir/geometry.h"
#include "ir/shape_rules.h"
#include "test/runtime/agreement.h"

namespace qport::test {
namespace {

using Catch::Contains;
using enum DataType;

struct Layer {
  Operator op;
  Shape source;
  Shape filter;
};

Function random_activation(Random& random) {
  using enum FunctionKind;
  return pick<Function>(random, {{},
                                 {},
                                 Function::relu(),
                                 Function::clamp(-0.3F, 0.6F),
                                 {HardSwish},
                                 {Sigmoid},
                                 {Silu},
                                 Function::leaky(0.1F)});
}

// Below, at and above the vector and panel widths.
int64_t random_channels(Random& random) {
  return pick<int64_t>(random, {1, 2, 3, 7, 8, 12, 16, 17, 24, 33, 48, 70});
}

Size2 random_size(Random& random, int64_t most) { return {random.integer(1, most), random.integer(1, most)}; }

Pads random_pads(Random& random, int64_t most) {
  return {random.integer(0, most), random.integer(0, most), random.integer(0, most), random.integer(0, most)};
}

Window random_window(Random& random) {
  return {.strides = random.coin() ? Size2{} : random_size(random, 3),
          .dilations = random.integer(0, 3) > 0 ? Size2{} : random_size(random, 3),
          .pads = random.integer(0, 3) > 0 ? random_pads(random, 3) : Pads{}};
}

Layer convolution(Random& random, const Window& window, Size2 kernel, int64_t groups, int64_t inputs,
                  int64_t outputs, int64_t most = 9) {
  const Shape source = {random.integer(1, 2), groups * inputs,
                        dilated_extent(kernel.height, window.dilations.height) + random.integer(0, most),
                        dilated_extent(kernel.width, window.dilations.width) + random.integer(0, most)};
  return {ConvBias{window, groups}, source, {groups * outputs, inputs, kernel.height, kernel.width}};
}

void give_full_bias(Random& random, Graph& graph, int64_t axis) {
  Tensor& bias = graph.tensors[graph.nodes[0].inputs[kBias]];
  bias.value = random.floats(graph.shape(graph.nodes[0].output), -0.2F, 0.2F);
  if (bias.type.quant.per_channel()) bias.type.quant.axis = axis;
  if (bias.type.quantized()) bias.value = quantize(*bias.value, QS32, bias.type.quant);
  bias.type = bias.value->type();
}

// Gives the layer random types, a random activation and sometimes a residual.
std::string check_layer(Random& random, Layer layer, const std::string& algorithm = {},
                        std::initializer_list<DataType> source_types = {F32, QS8, QS8, QU8, QS16, QS4, QU4}) {
  Graph graph;
  graph.rounding = random.integer(0, 2) == 0 ? Rounding::FixedPoint : Rounding::NearestEven;
  Builder build(graph);
  const DataType source_type = pick(random, source_types);
  const DataType filter_type = source_type == F32 ? F32 : pick(random, {QS8, QS8, QU8, QS4, QU4});
  const DataType result_type = source_type == F32 ? F32 : pick(random, {QS8, QS8, QU8, QS16, QS4, QU4, F32});
  const int64_t axis = layer_channel_axis(layer.op, layer.source.size());
  *activation_of(layer.op) = random_activation(random);

  const TensorId source = random_input(build, random, source_type, layer.source, axis);
  std::optional<TensorId> residual;
  if (random.integer(0, 2) == 0) {
    const std::vector<TensorType> types = {
        {.shape = layer.source}, {.shape = layer.filter}, {.shape = {layer.filter[0]}}};
    residual = random_input(build, random, result_type, infer_shape(layer.op, types), axis);
  }
  build.output("result", random_layer(build, random, layer.op, source, layer.filter, filter_type,
                                      random_encoding(random, result_type, layer.filter[0], axis), residual));
  if (source_type != QS16 && random.integer(0, 5) == 0) give_full_bias(random, graph, axis);
  std::string algorithms = check_against_reference(
      graph, random_inputs(random, graph), source_type == F32 ? Match::Closely : Match::Exactly, algorithm);
  REQUIRE_THAT(algorithms, !Contains("REFERENCE"));
  return algorithms;
}

// Every code is at one end of its range, so the sums are as large as they can be.
std::string check_extremes(DataType source_type, const Shape& filter_shape, int64_t groups, int64_t bias,
                           const std::string& algorithm) {
  const auto filled = [](const TensorType& type, int64_t code) {
    return Array::integers(type, std::vector(type.elements(), code));
  };
  const TensorType source = {source_type, {1, filter_shape[1] * groups, 6, 6}};
  std::string algorithms;
  for (const int64_t weight : {-128, 127}) {
    Graph graph;
    Builder build(graph);
    build.output("sums", build.layer(ConvBias{.groups = groups}, build.input("codes", source),
                                     filled({QS8, filter_shape}, weight),
                                     filled({QS32, {filter_shape[0]}}, bias), Encoding{F32}));
    for (const int64_t code : {info(source_type).lowest_code, info(source_type).highest_code}) {
      algorithms =
          check_against_reference(graph, std::array{filled(source, code)}, Match::Exactly, algorithm);
    }
  }
  return algorithms;
}

}  // namespace

TEST_CASE("convolutions equal the reference", "[kernels]") {
  const std::string algorithm = GENERATE("direct", "gemm");
  for_seeds(80, [&](Random& random) {
    check_layer(random,
                convolution(random, random_window(random), random_size(random, 4), 1, random_channels(random),
                            random_channels(random)),
                algorithm);
  });
}

TEST_CASE("pointwise convolutions equal the reference", "[kernels]") {
  for_seeds(80, [](Random& random) {
    const Window window = {.strides = random.coin() ? Size2{} : random_size(random, 2)};
    REQUIRE_THAT(check_layer(random, convolution(random, window, {}, 1, 1 + random_channels(random),
                                                 random_channels(random), 20)),
                 Contains("GEMM"));
  });
}

TEST_CASE("grouped convolutions equal the reference", "[kernels]") {
  for_seeds(40, [](Random& random) {
    check_layer(random, convolution(random, random_window(random), random_size(random, 3),
                                    random.integer(2, 4), random.integer(1, 9), random.integer(1, 18)));
  });
}

TEST_CASE("depthwise convolutions equal the reference", "[kernels]") {
  for_seeds(120, [](Random& random) {
    const Size2 kernel = pick<Size2>(random, {{3, 3}, {3, 3}, {5, 5}, {7, 7}, random_size(random, 6)});
    const int64_t channels = random_channels(random);
    const Layer layer =
        convolution(random, random_window(random), kernel, channels, 1, 1, channels < 8 ? 70 : 16);
    REQUIRE_THAT(check_layer(random, layer), Contains("DEPTHWISE"));
  });
}

TEST_CASE("8-bit depthwise convolutions equal the reference, in several strips", "[kernels]") {
  for_seeds(30, [](Random& random) {
    const Window window = {.strides = random_size(random, 2), .pads = random_pads(random, 1)};
    const auto channels = pick<int64_t>(random, {5, 16, 41, 250});
    check_layer(random,
                convolution(random, window, pick<Size2>(random, {{3, 3}, {3, 3}, {5, 5}, {2, 7}}), channels,
                            1, 1, 18),
                {}, {QS8, QU8});
  });
}

TEST_CASE("Winograd convolutions equal the reference", "[kernels]") {
  for_seeds(60, [](Random& random) {
    const bool wide = random.integer(0, 3) == 0;
    const Layer layer =
        convolution(random, {.pads = random_pads(random, 2)}, {3, 3}, 1,
                    wide ? 5 : 1 + random_channels(random), random_channels(random), wide ? 40 : 12);
    REQUIRE_THAT(check_layer(random, layer, "winograd", {F32, QS8, QU8, QU4}), Contains("WINOGRAD"));
  });
}

TEST_CASE("deconvolutions equal the reference", "[kernels]") {
  for_seeds(100, [](Random& random) {
    Deconv op = {.window = random_window(random), .groups = pick<int64_t>(random, {1, 1, 3})};
    op.window.pads = random.coin() ? Pads{} : random_pads(random, 1);
    op.output_padding = {random.integer(0, op.window.strides.height - 1),
                         random.coin() ? 0 : op.window.strides.width - 1};
    const Size2 kernel = random.coin() ? op.window.strides : random_size(random, 5);
    const auto channels = [&] { return pick<int64_t>(random, {1, 1, 5, 18}); };
    const int64_t inputs = channels();
    check_layer(random,
                {op,
                 {random.integer(1, 2), op.groups * inputs, random.integer(3, 8), random.integer(3, 8)},
                 {op.groups * channels(), inputs, kernel.height, kernel.width}});
  });
}

TEST_CASE("dense layers equal the reference", "[kernels]") {
  for_seeds(60, [](Random& random) {
    const int64_t inputs = pick<int64_t>(random, {1, 5, 64, 301, 2000});
    const Shape source = pick<Shape>(
        random, {{1, inputs}, {random.integer(2, 30), inputs}, {2, 3, inputs}, {2, 2, 3, inputs}});
    check_layer(random, {Dense{}, source, {random_channels(random) * random.integer(1, 3), inputs}});
  });
}

TEST_CASE("no pair of products saturates and no sum overflows", "[kernels]") {
  const DataType type = GENERATE(QS8, QU8, QS16);
  check_extremes(type, {3, 2, 1, 1}, 1, 0, "gemm");
  check_extremes(type, {3, 64, 1, 1}, 1, 0, "gemm");
  check_extremes(type, {3, 700, 3, 3}, 1, 1 << 30, "direct");
  check_extremes(type, {3, 700, 3, 3}, 1, 1 << 30, "winograd");
  // Four times this filter's sums would not fit 32 bits.
  REQUIRE_THAT(check_extremes(type, {1, 2000, 3, 3}, 1, 1, "winograd"), !Contains("WINOGRAD"));
  // A float cannot hold this bias exactly.
  check_extremes(type, {5, 1, 5, 5}, 5, (1 << 30) + 63, {});
}

TEST_CASE("Winograd's wide tiles are used only while they are exact", "[kernels]") {
  // 128 * 128 * 9 * 227 is just below 2^25.
  REQUIRE_THAT(check_extremes(QS8, {2, 227, 3, 3}, 1, 1 << 30, "winograd"), Contains(":4:1 "));
  REQUIRE_THAT(check_extremes(QS8, {2, 230, 3, 3}, 1, 1 << 30, "winograd"), !Contains(":4:1 "));
  REQUIRE_THAT(check_extremes(QU8, {2, 114, 3, 3}, 1, 0, "winograd"), Contains(":4:1 "));
  REQUIRE_THAT(check_extremes(QU8, {2, 116, 3, 3}, 1, 0, "winograd"), !Contains(":4:1 "));
}

TEST_CASE("bytes are multiplied in pairs only where those cannot saturate", "[kernels]") {
  std::string algorithms;
  for_seeds(60, [&](Random& random) {
    const int64_t inputs = pick<int64_t>(random, {32, 47, 96, 130, 300, 1100});
    // Bell-shaped weights, as in a trained layer. The wider the bell, the more channels find no partner.
    const auto spread = static_cast<int>(random.integer(25, 60));
    std::vector<int64_t> codes(random_channels(random) * inputs);
    const int64_t lowest = random.coin() ? -127 : -128;
    for (int64_t& code : codes) {
      code = std::clamp<int64_t>(
          random.integer(-spread, spread) + random.integer(-spread, spread) + random.integer(-spread, spread),
          lowest, 127);
    }
    Graph graph;
    Builder build(graph);
    const TensorId source =
        random_input(build, random, pick(random, {QS8, QU8}), {1, inputs, random.integer(1, 8), 7});
    const ConvBias op = {
        .window = {.strides = random_size(random, 2), .pads = random_pads(random, random.integer(0, 1))}};
    const Array filter = Array::integers({QS8, {std::ssize(codes) / inputs, inputs, 1, 1}}, codes);
    build.output("sums", build.layer(op, source, filter, {}, Encoding{F32}));
    // Codes near the ends of the range are the ones that would saturate.
    std::vector<Array> samples = random_inputs(random, graph);
    const auto sign = static_cast<uint8_t>(samples[0].dtype() == QS8 ? 0x80 : 0);
    for (uint8_t& code : samples[0].mutable_values<uint8_t>())
      code = pick<uint8_t>(random, {0, 255, code}) ^ sign;
    algorithms += check_against_reference(graph, samples, Match::Exactly);
  });
  if (algorithms.find("avx2") != std::string::npos)
    REQUIRE_THAT(algorithms, Contains("avx2:paired") && Contains("avx2-zen:folded"));
}

TEST_CASE("a window that is nearly all padding is not staged", "[kernels]") {
  constexpr int64_t kFar = 30'000;
  Random random;
  Graph graph;
  Builder build(graph);
  const ConvBias op = {.window = {.dilations = {kFar, kFar}, .pads = {kFar, kFar, kFar, kFar}}};
  build.output("result", random_layer(build, random, op, random_input(build, random, F32, {1, 4, 5, 5}),
                                      {4, 4, 3, 3}, F32, {}));
  REQUIRE_THAT(check_against_reference(graph, random_inputs(random, graph), Match::Closely),
               Contains("REFERENCE"));
}

}  // namespace qport::test
