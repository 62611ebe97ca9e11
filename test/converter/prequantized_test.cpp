// Models that are already quantized, and our own QDQ export read back.
#include <catch2/catch.hpp>

#include "exporters/onnx/onnx.h"
#include "ir/builder.h"
#include "ir/verifier.h"
#include "runtime/reference/reference.h"
#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using Catch::Contains;

// x in steps of 0.5 goes through a 1x1 convolution with the weights 1 and -0.75, to "c".
Graph quantized_convolution(const std::string& weights, const std::string& tail,
                            const std::string& bias = "") {
  return import_text(R"(g (float[1,1,1,2] x) => (float y) <float half = {0.5}, uint8 middle = {128},
      int8[2,1,1,1] wq = {2, -3}, float[2] ws = {0.5, 0.25})" +
                     weights + R"(> {
        xq = QuantizeLinear(x, half, middle)
        xr = DequantizeLinear(xq, half, middle)
        w = DequantizeLinear<axis=0>(wq, ws) )" +
                     (bias.empty() ? "c = Conv(xr, w) " : bias + " c = Conv(xr, w, b) ") + tail + "}");
}

const Array& operand(const Graph& graph, LayerInput which) {
  return *graph.constant(graph.nodes.at(1).inputs.at(which));
}

struct IntegerNet {
  Graph graph;
  Builder build{graph};
  Random random;

  Encoding encoding(DataType dtype, bool per_channel, int64_t axis = 1) {
    const DataTypeInfo& limits = info(dtype);
    Quantization quant{.scale =
                           random.real(8, 16) / static_cast<float>(limits.highest_code - limits.lowest_code)};
    for (int channel = 0; channel < (per_channel ? 4 : 1); ++channel) {
      const int64_t middle = (limits.lowest_code + limits.highest_code) / 2;
      quant.zero_points.push_back(static_cast<int32_t>(middle + random.integer(1, 3)));
      if (per_channel) quant.factors.push_back(random.real(0.5F, 1));
    }
    quant.axis = per_channel ? axis : 0;
    return {dtype, quant};
  }

  TensorId layer(const Operator& op, TensorId source, const Shape& shape, DataType weight_type,
                 const Encoding& result, std::optional<TensorId> residual = {}) {
    Quantization quant{.factors = to_floats(random.floats({shape[0]}, 0.1F, 0.3F))};
    quant.scale = 1.0F / static_cast<float>(info(weight_type).highest_code);
    const Array filter = random.codes({weight_type, shape, quant});
    const Array bias = quantize(random.floats({shape[0]}), DataType::QS32,
                                bias_quantization(build.type(source).quant, quant));
    std::vector<TensorId> inputs = {source, build.constant(filter), build.constant(bias)};
    if (residual) inputs.push_back(*residual);
    return build.add(op, inputs, result);
  }

  // So that ONNX Runtime fuses a layer, the file has its clamp after the rounding, and a dense layer's source
  // as rows. Those two are left out.
  static std::vector<std::string> typed_operators(const Graph& graph) {
    std::vector<std::string> operators;
    for (const Node& node : graph.nodes) {
      const std::string label = operator_label(node.op);
      if (label != "Clamp" && label != "Reshape")
        operators.push_back(label + " " + std::string(info(graph.type(node.output).dtype).name));
    }
    return operators;
  }

  void check_round_trip(TensorId y) {
    build.output("y", y);
    verify(graph);
    const Warnings warnings;
    const Graph back = import_bytes(serialize_onnx(graph));
    CHECK(warnings.text.empty());
    CHECK(typed_operators(back) == typed_operators(graph));
    const std::vector<Array> inputs = random_inputs(graph);
    CHECK(sqnr(reference::run(graph, inputs), reference::run(back, inputs)) > 60);
  }
};

}  // namespace

TEST_CASE("A QDQ layer runs in integer with the model's own scales") {
  const Warnings warnings;
  const Graph graph = quantized_convolution(
      ", int32[2] bq = {4, 16}, float[2] bs = {0.25, 0.125}, float step = {0.25}",
      "r = Relu(c) q = QuantizeLinear(r, step, middle) y = DequantizeLinear(q, step, middle)",
      "b = DequantizeLinear<axis=0>(bq, bs)");
  CHECK(labels(graph) == "Convert ConvBias Convert");
  CHECK(graph.type(graph.nodes[1].output).quant == Quantization{.scale = 0.25F, .zero_points = {128}});
  CHECK(operand(graph, kFilter).to_integers() == std::vector<int64_t>{2, -3});
  CHECK(operand(graph, kBias).to_integers() == std::vector<int64_t>{4, 16});
  CHECK(graph.tensors[graph.nodes[1].output].origin.name == "r");
  CHECK(run_on(graph, {-2.1F, 1}) == Floats{0, 2, 3.5, 1.25});
  CHECK(warnings.text.empty());
}

TEST_CASE("A bias that breaks the scale rule is rescaled, with a warning") {
  const Warnings warnings;
  const Graph graph = quantized_convolution(", int32[2] bq = {1, 2}, float one = {1.0}", "y = Identity(c)",
                                            "b = DequantizeLinear(bq, one)");
  CHECK(operand(graph, kBias).to_integers() == std::vector<int64_t>{4, 16});
  CHECK_THAT(warnings.text, Contains("node 'c'") && Contains("rescaled"));
}

TEST_CASE("A batch norm after an integer layer folds into its scales, sign and all") {
  const std::string norm = "y = BatchNormalization<epsilon=0.0>(c, gamma, beta, mean, variance)";
  const std::string statistics =
      ", float[2] beta = {1.0, 2.0}, float[2] mean = {0.0, 0.0}, float[2] variance = {1.0, 1.0}";
  const Graph flipped = quantized_convolution(statistics + ", float[2] gamma = {-2.0, 4.0}", norm);
  CHECK(labels(flipped) == "Convert ConvBias");
  CHECK(operand(flipped, kFilter).to_integers() == std::vector<int64_t>{-2, -3});
  CHECK(run_on(flipped, {-2, 1}) == Floats{5, -1, 8, -1});

  // With the step that these leave, the bias would overflow.
  const Graph vanishing =
      quantized_convolution(statistics + ", float[2] gamma = {0.000000000001, 0.0}", norm);
  CHECK(labels(vanishing) == "Convert ConvBias");
  CHECK_THAT(run_on(vanishing, {-2, 1}), Catch::Approx(Floats{1, 1, 2, 2}));
}

TEST_CASE("The lowest code survives a change of sign") {
  const Graph graph = import_text(R"(g (float[1,2] x) => (float y)
      <float one = {1.0}, int8 zero = {0}, int8[2,1] wq = {-128, 127}, float minus = {-1.0}> {
        xq = QuantizeLinear(x, one, zero) xr = DequantizeLinear(xq, one, zero) w = DequantizeLinear(wq, one, zero)
        m = MatMul(xr, w) y = Mul(m, minus) })");
  CHECK(labels(graph) == "Convert Dense");
  CHECK(run_on(graph, {2, 1}) == Floats{129});
}

TEST_CASE("Quantized weights under a float input become float, with a warning") {
  const Warnings warnings;
  const Graph graph =
      import_text(R"(g (float[1,2] x) => (float y) <float half = {0.5}, int8[2,1] wq = {3, 4}> {
      w = DequantizeLinear(wq, half) y = MatMul(x, w) })");
  CHECK_FALSE(has_quantized_tensors(graph));
  CHECK(run_on(graph, {1, 0.25}) == Floats{2});
  CHECK_THAT(warnings.text, Contains("run in float"));
}

TEST_CASE("QLinear operators, and the plain ones between them, work on codes") {
  const auto run = [](const std::string& nodes, const std::string& expected_labels) {
    const Graph graph = import_text(R"(g (float[1,1,2,2] x) => (float y)
        <float s = {0.5}, uint8 z = {10}, float t = {0.25}, int64[8] pads = {0,0,0,0,0,0,0,1}, int8[1,4] w = {1, 2, 3, 4},
         int8 wz = {0}, int32[1] b = {8}> { q = QuantizeLinear(x, s, z) )" +
                                    nodes + " y = DequantizeLinear(r, t, z) }");
    CHECK(labels(graph) == "Convert " + expected_labels + " Convert");
    return run_on(graph, {1, -2, 3, 0});
  };
  CHECK(run("r = com.microsoft.QLinearAdd(q, s, z, q, s, z, t, z)", "Add") == Floats{2, -2.5, 6, 0});
  CHECK(run("r = com.microsoft.QLinearMul(q, s, z, q, s, z, t, z)", "Mul") == Floats{1, 4, 9, 0});
  CHECK(run("r = com.microsoft.QLinearLeakyRelu<alpha=0.5>(q, s, z, t, z)", "Leaky") == Floats{1, -1, 3, 0});
  CHECK(run("r = com.microsoft.QLinearSigmoid(q, s, z, t, z)", "Sigmoid") == Floats{0.75, 0, 1, 0.5});
  CHECK(run("r = com.microsoft.QLinearGlobalAveragePool<channels_last=0>(q, s, z, t, z)",
            "AdaptiveAveragePool") == Floats{0.5});
  CHECK(run("m = MaxPool<kernel_shape=[2,1]>(q) r = com.microsoft.QLinearConcat<axis=2>(t, z, q, s, z, m, s, "
            "z)",
            "MaxPool Concat") == Floats{1, -2, 3, 0, 3, 0});
  CHECK(run("f = Flatten(q) r = com.microsoft.QGemm<transB=1>(f, s, z, w, t, wz, b, t, z)",
            "Reshape Dense") == Floats{2.5});
  // ONNX pads with the code 0, which here means -5.
  CHECK(run("p = Pad(q, pads) r = com.microsoft.QLinearLeakyRelu<alpha=0.25>(p, s, z, t, z)", "Pad Leaky") ==
        Floats{1, -0.5, -1.25, 3, 0, -1.25});
}

TEST_CASE_METHOD(IntegerNet, "An exported integer graph reads back as the same integer graph") {
  const DataType dtype = GENERATE(DataType::QS8, DataType::QU8, DataType::QS16, DataType::QS4, DataType::QU4);
  const bool per_channel = GENERATE(false, true);
  const DataType weights = per_channel ? DataType::QS8 : DataType::QS4;
  INFO(info(dtype).name << (per_channel ? " per channel" : ""));
  const auto next = [&] { return encoding(dtype, per_channel); };
  const Window padded = {.pads = {1, 0, 1, 2}};

  const TensorId x = build.convert(build.input("x", {.shape = {1, 4, 6, 6}}), next());
  TensorId y = layer(ConvBias{padded, 1, {FunctionKind::HardSwish}}, x, {4, 4, 3, 3}, weights, next());
  y = layer(ConvBias{padded, 4, Function::relu6()}, y, {4, 1, 3, 3}, weights, next(), x);
  y = layer(Deconv{{.strides = {2, 2}}, 2, {1, 0}, {FunctionKind::Silu}}, y, {4, 2, 2, 2}, weights, next());
  y = layer(Deconv{}, y, {4, 4, 1, 2}, weights, next());
  y = build.add(Binary{BinaryKind::Add}, {y, build.add(AdaptivePool{}, {x}, next())}, next());
  const Encoding flat = encoding(dtype, false);
  y = build.add(Binary{BinaryKind::Max}, {y, build.constant(random.codes({dtype, {13}, flat.quant}))}, flat);
  y = layer(Dense{Function::relu()}, y, {3, 13}, weights, encoding(dtype, false));
  check_round_trip(layer(Dense{}, build.reshape(y, {1, -1}), {5, 4 * 13 * 3}, weights, {}));
}

TEST_CASE("An export's ports are plain, real and distinct") {
  Graph graph;
  Builder build(graph);
  const TensorId x = build.input("x", {DataType::QS8, {1, 2, 1, 2}, {.scale = 0.5F}, kNhwc});
  const TensorId y = build.relayout(build.unary(Function::relu(), x), kNhwc);
  for (const TensorId id : {y, y, x, build.scalar(3)}) build.output("x", id);
  const Graph back = import_bytes(serialize_onnx(graph));
  const Array input = Array::floats({1, 2, 1, 2}, {1.1F, -2, 3, 4});
  const std::vector<Array> results = reference::run(back, {&input, 1});
  REQUIRE(results.size() == 4);
  CHECK(to_floats(results[0]) == Floats{1, 0, 3, 4});
  CHECK(results[1] == results[0]);
  CHECK(to_floats(results[2]) == Floats{1, -2, 3, 4});
  CHECK(to_floats(results[3]) == Floats{3});
}

}  // namespace qport::test
