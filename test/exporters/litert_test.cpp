// What is particular to LiteRT. test/vendors runs these exports in Google's interpreter too.
#include <algorithm>
#include <catch2/catch.hpp>

#include "exporters/common/integer_ports.h"
#include "exporters/litert/reader/file.h"
#include "runtime/reference/reference.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

using Catch::Contains;
using OperatorTypes = std::vector<std::string>;

struct LiteRtExport {
  explicit LiteRtExport(const Graph& graph)
      : notes(join(export_for_target(graph, "litert", {}, file()).notes, "\n")) {}

  Path file() const { return scratch / "model.tflite"; }
  OperatorTypes types() const {
    const litert::File stored(read_file(file()));
    OperatorTypes found;
    for (const litert::FileOperator& op : stored.operators()) found.push_back(op.type);
    return found;
  }

  ScratchFolder scratch;
  std::string notes;
};

Graph small_classifier() {
  return make_model([](Net& net) {
    const TensorId stem =
        net.conv(net.x, 8, 3, {{.strides = {2, 2}, .pads = {1, 1, 1, 1}}, 1, Function::relu()});
    const TensorId mixed = net.conv(stem, 8, 3, Net::same_size({FunctionKind::Silu}, 8));
    const TensorId pooled = net.add(Pool{PoolKind::Average, {2, 2}}, {net.conv(mixed, 6, 1)});
    return std::vector{net.add(Softmax{1}, {net.dense(net.reshape(pooled, {1, -1}), 3)})};
  });
}

TEST_CASE("a classifier has one transpose, and only forms that the delegates take", "[targets]") {
  const LiteRtExport written(quantized_for(small_classifier(), kLiteRt));
  const OperatorTypes types = written.types();
  CHECK(std::ranges::count(types, "TRANSPOSE") == 1);
  CHECK(std::ranges::count(types, "FULLY_CONNECTED") + std::ranges::count(types, "AVERAGE_POOL_2D") == 0);
  CHECK_THAT(written.notes, Contains("XNNPACK leaves behind: nothing") &&
                                Contains("GPU delegate leaves behind: nothing") &&
                                Contains("NPU leaves behind: 1 DEQUANTIZE, 1 SOFTMAX"));
}

TEST_CASE("a 7 x 7 depthwise layer is cut up for XNNPACK, unless it has its scales already", "[targets]") {
  const Graph model = make_model([](Net& net) {
    return std::vector{net.conv(net.conv(net.x, 4, 7, Net::same_size(Function::relu6(), 4)), 4)};
  });
  for (const Graph& graph : {model, quantized_for(model, kLiteRt)}) {
    const LiteRtExport pieces(graph);
    CHECK(std::ranges::count(pieces.types(), "DEPTHWISE_CONV_2D") == 3);
    CHECK_THAT(pieces.notes, Contains("XNNPACK leaves behind: nothing") && !Contains("far slower"));
    CHECK(agreement(model, exported_and_read(graph, kLiteRt)) > 30);
  }
  const LiteRtExport whole(quantized_for(model, kNnapi));
  CHECK(std::ranges::count(whole.types(), "DEPTHWISE_CONV_2D") == 1);
  CHECK_THAT(whole.notes, Contains("far slower") && Contains("NPU leaves behind: nothing"));
}

TEST_CASE("a transposed convolution whose windows only touch is a shuffle, but not on codes", "[targets]") {
  const int64_t side = GENERATE(2, 3);
  const Graph model = make_model([&](Net& net) {
    return std::vector{net.deconv(5, {side, side}, {{.strides = {side, side}}, 1, {0, 0}, Function::relu()})};
  });
  CHECK(std::ranges::count(LiteRtExport(model).types(), "DEPTH_TO_SPACE") == 1);
  CHECK(agreement(model, exported_and_read(model, kLiteRt)) > 100);
  CHECK(std::ranges::count(LiteRtExport(quantized_for(model, kLiteRt)).types(), "TRANSPOSE_CONV") == 1);
}

TEST_CASE("a channels-last model needs no transpose", "[targets]") {
  const auto body = [](Net& net) {
    const TensorId map = net.conv(net.transpose(net.x, {0, 3, 1, 2}), 4, 3, Net::same_size(Function::relu()));
    const Pool pool = {PoolKind::Max, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}};
    return std::vector{net.transpose(net.add(pool, {map}), {0, 2, 3, 1})};
  };
  CHECK(LiteRtExport(make_model(body, {1, 8, 8, 3})).types() ==
        OperatorTypes{"CONV_2D", "PAD", "MAX_POOL_2D"});
}

TEST_CASE("16-bit activations and 4-bit weights are written as they were quantized", "[targets]") {
  const bool wide = GENERATE(false, true);
  const QuantizeOptions options =
      wide ? QuantizeOptions{.activations = DataType::QS16} : QuantizeOptions{.weights = DataType::QS4};
  const Graph quantized = quantized_for(small_classifier(), kLiteRt, options);
  const Graph read = exported_and_read(quantized, kLiteRt);
  CHECK(std::ranges::any_of(read.tensors, [&](const Tensor& tensor) {
    return tensor.type.dtype == (wide ? DataType::QS16 : DataType::QS4);
  }));
  CHECK(agreement(quantized, read) > 45);  // an average's ties may round the other way
}

TEST_CASE("every operator between 16-bit layers is written, in float if it must be", "[targets]") {
  const std::vector<Operator> operators = {
      Unary{{FunctionKind::HardSwish}},
      Unary{{FunctionKind::Tanh}},
      Unary{Function::leaky(0.1F)},
      Pool{PoolKind::Max, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}},
      AdaptivePool{},
      Resize{ResizeMode::Linear, CoordinateRule::HalfPixel, {}, Size2{13, 17}},
      DepthToSpace{2},
      Tile{{1, 1, 2, 1}},
      Slice{{2}, {1}, {9}, {2}},
      ChannelShuffle{2}};
  const size_t i = GENERATE_COPY(range<size_t>(0, operators.size()));
  INFO(operator_label(operators[i]));
  const Graph graph = make_model([&](Net& net) {
    return std::vector{net.conv(net.add(operators[i], {net.deconv(8, {2, 2}, {{.strides = {2, 2}}})}), 4)};
  });
  CHECK(agreement(graph, exported_and_read(quantized_for(graph, kLiteRt, {.activations = DataType::QS16}),
                                           kLiteRt)) > 35);
}

// A 1x1 layer of these weights and biases, between a source and a result of these encodings.
Graph one_layer(const Encoding& source, const Array& filter, const std::vector<int64_t>& biases,
                const Encoding& result) {
  Graph graph = make_model([&](Net& net) {
    const Array bias =
        Array::integers({DataType::QS32, {2}, bias_quantization(source.quant, filter.type().quant)}, biases);
    return std::vector{
        net.convert(net.layer(ConvBias{}, net.convert(net.x, source), filter, bias, result), {})};
  });
  graph.target = "litert";
  return graph;
}

TEST_CASE("layers of mixed widths, the old uint8 form and huge multipliers keep their values", "[targets]") {
  const Array filter = Random().codes({DataType::QS8, {2, 4, 1, 1}, {1, {0.004F, 0.003F}}});
  const Array old_filter = Random().codes({DataType::QU8, {2, 4, 1, 1}, {0.004F, {}, {100}}});
  const Encoding bytes = {DataType::QS8, {0.01F, {}, {-9}}};
  const Encoding wide = {DataType::QS16, {1e-4F}};
  const Encoding old = {DataType::QU8, {0.01F, {}, {120}}};
  const Encoding fine = {DataType::QS8, {1e-8F}};
  for (const Graph& graph :
       {one_layer(bytes, filter, {5, -7}, wide), one_layer(wide, filter, {5, -7}, bytes),
        one_layer(old, old_filter, {5, -7}, old), one_layer(bytes, filter, {5, -1'000'000'000}, fine)}) {
    CHECK(agreement(graph, exported_and_read(graph, kLiteRt)) > 45);
  }
}

TEST_CASE("a sum far finer than its operands runs in float, where LiteRT's kernel would wrap around",
          "[targets]") {
  Graph graph = make_model([](Net& net) {
    const TensorId coarse = net.convert(net.x, {DataType::QS8, {0.5F}});
    return std::vector{
        net.convert(net.add(Binary{}, {coarse, coarse}, Encoding{DataType::QS8, {0.001F}}), {})};
  });
  graph.target = "litert";
  CHECK(LiteRtExport(graph).types() ==
        OperatorTypes{"QUANTIZE", "DEQUANTIZE", "ADD", "QUANTIZE", "DEQUANTIZE"});
  CHECK(agreement(graph, exported_and_read(graph, kLiteRt)) > 100);
}

TEST_CASE("an integer hard-swish is within a step, in operators that XNNPACK takes", "[targets]") {
  const float step = GENERATE(0.006F, 0.03F);
  Graph graph = make_model([&](Net& net) {
    const TensorId x =
        net.convert(net.binary(BinaryKind::Mul, net.x, net.scalar(5)), {DataType::QS8, {0.04F, {}, {2}}});
    const Encoding result = {DataType::QS8, {step, {}, {-64}}};
    return std::vector{net.convert(net.add(Unary{{FunctionKind::HardSwish}}, {x}, result), {})};
  });
  graph.target = "litert";
  CHECK_THAT(LiteRtExport(graph).notes, Contains("XNNPACK leaves behind: nothing"));
  const std::vector<float> expected = to_floats(reference::run(graph, random_inputs(graph))[0]);
  const std::vector<float> actual =
      to_floats(reference::run(exported_and_read(graph, kLiteRt), random_inputs(graph))[0]);
  CHECK(
      std::ranges::equal(expected, actual, [&](float a, float b) { return std::abs(a - b) < 1.5F * step; }));
}

TEST_CASE("a Gather that reorders channels goes into the filters of a gated block", "[targets]") {
  const bool shown = GENERATE(false, true);
  const Graph graph = make_model([&](Net& net) {
    const Array order = Array::integers({DataType::I32, {4}}, std::vector<int64_t>{2, 0, 3, 1});
    const TensorId map =
        net.conv(net.add(Gather{1}, {net.conv(net.x, 4), net.constant(order)}), 4, 3, Net::same_size({}, 4));
    const TensorId squeezed = net.conv(net.add(AdaptivePool{}, {map}), 2, 1);
    const TensorId gated =
        net.binary(BinaryKind::Mul, map, net.unary({FunctionKind::Sigmoid}, net.conv(squeezed, 4, 1)));
    const TensorId shifted = net.binary(BinaryKind::Add, gated, net.weights({4, 1, 1}));
    return std::vector{shown ? shifted : net.conv(shifted, 3, 1)};
  });
  for (const Graph& model : {graph, quantized_for(graph, kLiteRt)}) {
    CHECK(std::ranges::count(LiteRtExport(model).types(), "GATHER") == (shown ? 1 : 0));
    CHECK(agreement(model, exported_and_read(model, kLiteRt)) > 100);
  }
}

TEST_CASE("indices that the model computes may count from the back", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    const TensorId best = net.add(TopK{1, 2, false}, {net.reshape(net.x, {4, 72})});
    const TensorId from_the_back = net.binary(
        BinaryKind::Sub, best, net.constant(Array::integers({DataType::I64}, std::vector<int64_t>{72})));
    return std::vector{net.add(Gather{0}, {net.weights({72, 3}), from_the_back})};
  });
  CHECK(agreement(graph, exported_and_read(graph, kLiteRt)) > 100);
}

TEST_CASE("a file remembers its ports, preprocessing, class names and origins", "[targets]") {
  Graph graph = small_classifier();
  graph.preprocessing = {ImageFit::Letterbox, ColorOrder::Bgr, Interpolation::Bicubic, {},
                         {0.1F, 2, 3, 4},     {57.3F}};
  graph.metadata.class_names = {"cat", "naïve dog", "two\nlines"};
  graph.tensors[graph.nodes[0].output].origin = {.name = "stem"};
  const Graph quantized = quantized_for(graph, kLiteRt);
  const Graph read = exported_and_read(quantized, kLiteRt);
  CHECK(read.preprocessing == graph.preprocessing);
  CHECK(read.metadata.class_names == graph.metadata.class_names);
  CHECK(read.inputs[0].name == "image");
  CHECK(read.outputs[0].name == "result0");
  const auto stem_of = [](const Graph& of) {
    const auto found =
        std::ranges::find_if(of.tensors, [](const Tensor& tensor) { return tensor.origin.name == "stem"; });
    REQUIRE(found != of.tensors.end());
    return std::pair(found->type.shape, found->origin);
  };
  CHECK((stem_of(read) == stem_of(quantized)));
}

TEST_CASE("integer ports leave no float in the file", "[targets]") {
  Graph quantized = quantized_for(small_classifier(), kLiteRt);
  give_integer_ports(quantized);
  const LiteRtExport written(quantized);
  const Graph read = exported_and_read(quantized, kLiteRt);
  CHECK(read.type(read.inputs[0].tensor).dtype == DataType::QS8);
  CHECK(read.type(read.outputs[0].tensor).quant.scale == 1.0F / 256);
  CHECK_THAT(written.notes, Contains("NPU leaves behind: nothing"));
  CHECK(std::ranges::count(written.types(), "DEQUANTIZE") == 0);

  const Graph with_root = make_model([](Net& net) {
    const TensorId x = net.conv(net.x, 2, 1, Net::same_size(Function::relu()));
    net.set_name("root");
    return std::vector{net.unary({FunctionKind::Sqrt}, x)};
  });
  quantized = quantized_for(with_root, kLiteRt);
  CHECK_THROWS_WITH(give_integer_ports(quantized), Contains("'root'") && Contains("--outputs"));
}

TEST_CASE("a file that is cut off is refused by name", "[targets]") {
  const LiteRtExport written(small_classifier());
  const std::string content = content_of(written.file());
  for (const size_t length : {size_t{3}, size_t{100}, content.size() / 2, content.size() - 9}) {
    write_file(written.scratch / "cut.tflite", content.substr(0, length));
    CHECK_THROWS_WITH(open_model(written.scratch / "cut.tflite"), Contains("cut.tflite"));
  }
}

}  // namespace
}  // namespace qport::test
