// Integer models: each export computes just what its .qpm does, and stays close to the float model.
#include <algorithm>
#include <catch2/catch.hpp>

#include "exporters/hiai/om_file.h"
#include "exporters/nnapi/model_file.h"
#include "runtime/reference/reference.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

using Catch::Contains;

constexpr double kClose = 25;  // dB

Graph check_quantized(const Graph& graph, const Destination& destination, bool per_tensor = false) {
  INFO(destination.label());
  Graph quantized = quantized_for(graph, destination, per_tensor);
  REQUIRE(has_quantized_tensors(quantized));
  const Graph read = exported_and_read(quantized, destination);
  CHECK(has_quantized_tensors(read));
  CHECK(agreement(quantized, read) > 100);
  CHECK(agreement(graph, read) > kClose);
  return quantized;
}

nnapi::Model nnapi_model_of(const Graph& graph, const ScratchFolder& scratch) {
  export_for_target(graph, "nnapi", {}, scratch / "export");
  return nnapi::read_model(scratch / "export", graph.api_level.value_or(30));
}

const nnapi::Operation& last_operation(const nnapi::Model& model, int32_t code) {
  const auto found = std::find_if(model.operations.rbegin(), model.operations.rend(),
                                  [&](const nnapi::Operation& operation) { return operation.code == code; });
  REQUIRE(found != model.operations.rend());
  return *found;
}

Graph mobile_block() {
  return make_model([](Net& net) {
    const TensorId wide = net.conv(net.x, 8, 1, Net::same_size({FunctionKind::HardSwish}));
    const TensorId mixed = net.conv(wide, 8, 3, Net::same_size(Function::relu6(), 8));
    const TensorId gate = net.unary({.kind = FunctionKind::HardSigmoid, .slope = 0.2F, .offset = 0.5F},
                                    net.conv(net.add(AdaptivePool{}, {mixed}), 8, 1));
    const TensorId narrow = net.conv(net.binary(BinaryKind::Mul, mixed, gate), 4, 1);
    const TensorId sum = net.add(Binary{BinaryKind::Add, Function::relu()}, {narrow, net.x});
    return std::vector{net.dense(net.reshape(sum, {4, -1}), 10)};
  });
}

TEST_CASE("a quantized mobile block exports bit for bit", "[targets]") {
  const bool per_tensor = GENERATE(false, true);
  for (const Destination& destination : {kNnapi, kOldNnapi, kHiai})
    check_quantized(mobile_block(), destination, per_tensor);
  // Its hard-swish is written in three operations, and so may be a step off.
  CHECK(agreement(mobile_block(),
                  exported_and_read(quantized_for(mobile_block(), kLiteRt, per_tensor), kLiteRt)) > kClose);
}

TEST_CASE("operators between integer layers export bit for bit", "[targets]") {
  const std::vector<Operator> operators = {
      Unary{{FunctionKind::Silu}},
      Unary{{FunctionKind::Tanh}},
      Unary{{FunctionKind::Gelu}},
      Unary{Function::leaky(0.1F)},
      Unary{Function::clamp(0.2F, 0.9F)},
      Pool{PoolKind::Average, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}, true, true},
      AdaptivePool{PoolKind::Max, {4, 3}},
      Resize{ResizeMode::Linear, CoordinateRule::HalfPixel, {}, Size2{13, 17}},
      Pad{{0, 0, 1, 0}, {0, 0, 0, 2}, PadMode::Constant, 0.5F},
      DepthToSpace{2, true},
      Reduce{ReduceKind::Mean, {1}},
      Normalize{2},
      Softmax{1},
  };
  const size_t i = GENERATE_COPY(range<size_t>(0, operators.size()));
  INFO(operator_label(operators[i]));
  const Graph graph = make_model(
      [&](Net& net) { return std::vector{net.conv(net.add(operators[i], {net.conv(net.x, 8)}), 4)}; });
  for (const Destination& destination : kDestinations) check_quantized(graph, destination);
}

TEST_CASE("NNAPI gets the types of its API level, and channel scales on the right axis", "[targets]") {
  const ScratchFolder scratch;
  const bool old = GENERATE(false, true);
  const QuantizeOptions without_gate_layers = {.equalize = false};
  const nnapi::Model model =
      nnapi_model_of(quantized_for(mobile_block(), old ? kOldNnapi : kNnapi, without_gate_layers), scratch);
  const nnapi::Operation& depthwise = last_operation(model, ANEURALNETWORKS_DEPTHWISE_CONV_2D);
  CHECK(model.operands[depthwise.inputs[0]].type ==
        (old ? ANEURALNETWORKS_TENSOR_QUANT8_ASYMM : ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED));
  CHECK(model.operands[depthwise.inputs[1]].channel_axis == 3);
  CHECK(model.operands[depthwise.inputs[2]].scale == 0);
  // Into NHWC at the input, and out of it before the Reshape.
  CHECK(std::ranges::count(model.operations, ANEURALNETWORKS_TRANSPOSE, &nnapi::Operation::code) == 2);
  CHECK((std::ranges::count(model.operations, ANEURALNETWORKS_HARD_SWISH, &nnapi::Operation::code) == 0) ==
        old);
}

TEST_CASE("no uint8 average has more than the 256 cells that Android 10 can add", "[targets]") {
  const Shape shape = GENERATE(Shape{1, 2, 72, 72}, Shape{1, 2, 17, 19}, Shape{1, 2, 2, 263});
  const auto body = [](Net& net) {
    const TensorId x = net.conv(net.x, 4, 1);
    const Pool wide = {PoolKind::Average, {2, std::min<int64_t>(net.shape(x)[3], 150)}, {.strides = {2, 9}}};
    return std::vector{net.conv(net.add(AdaptivePool{}, {x}), 4, 1), net.conv(net.add(wide, {x}), 4, 1)};
  };
  const ScratchFolder scratch;
  const nnapi::Model model = nnapi_model_of(check_quantized(make_model(body, shape), kOldNnapi), scratch);
  for (const nnapi::Operation& operation : model.operations) {
    const auto operand = [&](size_t position) { return model.operands[operation.inputs[position]]; };
    if (operation.code != ANEURALNETWORKS_AVERAGE_POOL_2D ||
        operand(0).type == ANEURALNETWORKS_TENSOR_FLOAT32)
      continue;
    CHECK(operand(7).value->values<int32_t>()[0] * operand(8).value->values<int32_t>()[0] <= 256);
  }
}

TEST_CASE("boxes and scores from one convolution do not share a scale", "[targets]") {
  const int64_t groups = GENERATE(1, 2);
  const Graph graph = make_model([&](Net& net) {
    Array filter = Random().floats({6, 4 / groups, 1, 1}, 0.5F, 1);
    const std::span<float> weights = filter.mutable_values<float>();
    // For each of two anchors, two coordinates and then a score.
    for (size_t i = 0; i < weights.size(); ++i) weights[i] *= i / (4 / groups) % 3 == 2 ? 1 : 300;
    const TensorId head = net.reshape(net.layer(ConvBias{.groups = groups}, net.x, filter), {2, 3, -1});
    return std::vector{head, net.slice(head, 1, 2, 3)};
  });
  for (const Destination& destination : kDestinations) check_quantized(graph, destination);
}

TEST_CASE("boxes and scores keep their own scales in an output that a layer also reads", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    const TensorId boxes = net.binary(BinaryKind::Mul, net.conv(net.x, 2), net.scalar(300));
    const TensorId head = net.add(Concat{1}, {boxes, net.conv(net.x, 2)});
    return std::vector{head, net.slice(head, 1, 2, 4), net.conv(head, 2)};
  });
  for (const Destination& destination : kDestinations) check_quantized(graph, destination);
}

TEST_CASE("a concatenation of unlike ranges keeps each operand's scale", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    const TensorId small = net.conv(net.x, 4, 3, Net::same_size({FunctionKind::Sigmoid}));
    const TensorId large = net.binary(BinaryKind::Mul, net.conv(net.x, 4), net.scalar(3));
    return std::vector{net.conv(net.add(Concat{1}, {small, large}), 4), net.conv(small, 4)};
  });
  check_quantized(graph, kHiai);
  const ScratchFolder scratch;
  const nnapi::Model model = nnapi_model_of(check_quantized(graph, GENERATE(kNnapi, kOldNnapi)), scratch);
  const nnapi::Operation& joined = last_operation(model, ANEURALNETWORKS_CONCATENATION);
  CHECK(model.operands[joined.inputs[0]].scale < model.operands[joined.outputs[0]].scale / 4);
}

TEST_CASE("a bias scale is the product of the others even when they are tiny", "[targets]") {
  const auto body = [](Net& net) {
    const TensorId faint = net.layer(Dense{}, net.x, Random().floats({6, 16}, -1e-7F, 1e-7F));
    return std::vector{net.dense(faint, 3)};
  };
  const Graph graph = make_model(body, {1, 16});
  check_quantized(graph, kHiai, true);
  const ScratchFolder scratch;
  const nnapi::Model model = nnapi_model_of(check_quantized(graph, kNnapi, true), scratch);
  const std::vector<uint32_t>& inputs = last_operation(model, ANEURALNETWORKS_FULLY_CONNECTED).inputs;
  CHECK(model.operands[inputs[2]].scale > 0);
  CHECK(model.operands[inputs[2]].scale == model.operands[inputs[0]].scale * model.operands[inputs[1]].scale);
}

TEST_CASE("a requantization multiplier above 1 is exported and applied", "[targets]") {
  Graph graph = {.target = "nnapi", .api_level = 30, .rounding = Rounding::FixedPoint};
  Builder build(graph);
  const TensorId codes = build.convert(build.input("x", {.shape = {1, 2, 1, 2}}), {DataType::QS8, {0.5F}});
  const std::vector<int64_t> weights = {100, -99};
  const Array filter = Array::integers({DataType::QS8, {1, 2, 1, 1}}, weights);
  const Encoding fine = {DataType::QS8, {0.125F}};
  build.output("y", build.convert(build.layer(ConvBias{}, codes, filter, {}, fine), {}));

  const std::vector inputs = {Array::floats({1, 2, 1, 2}, {3, -7.5F, 3, -7.5F})};
  CHECK(to_floats(reference::run(exported_and_read(graph, kNnapi), inputs)[0]) == std::vector{3.0F, -7.5F});
}

TEST_CASE("a change of scale alone is exported bit for bit", "[targets]") {
  Graph graph = make_model([](Net& net) {
    const TensorId first = net.convert(net.x, {DataType::QS8, {0.01F, {}, {3}}});
    const TensorId second = net.convert(first, {DataType::QS8, {0.02F, {}, {-20}}});
    return std::vector{net.convert(net.convert(second, {DataType::QU8, {0.03F, {}, {100}}}), {})};
  });
  graph.target = "nnapi";
  graph.rounding = Rounding::FixedPoint;
  CHECK(agreement(graph, exported_and_read(graph, kNnapi)) > 200);
}

TEST_CASE("an int8 convolution, hard-swish and squeeze use only ops that HiAI's backend runs", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    return std::vector{
        net.reshape(net.conv(net.x, 6, 3, Net::same_size({FunctionKind::HardSwish})), {6, 9, 8})};
  });
  const ScratchFolder scratch;
  export_for_target(check_quantized(graph, kHiai), "hiai", {}, scratch / "export");
  const std::string source = content_of(scratch / "export/model.cpp");
  CHECK_THAT(source, Contains("hiai::op::QuantizedConvolution op") && !Contains("HardSwish op"));

  const hiai::Model model = hiai::parse_om(content_of(scratch / "export/model.om"));
  const auto conv = std::ranges::find(model.ops, "Convolution", &hiai::Op::type);
  REQUIRE(conv != model.ops.end());
  CHECK(model.ops[conv->inputs[1]->op].value->dtype() == DataType::QS8);
  CHECK(model.ops[conv->inputs[2]->op].value->dtype() == DataType::I32);
  CHECK(std::get<std::vector<float>>(conv->attributes.at("filter_quant_scales")).size() == 6);
}

TEST_CASE("a detector's convolutions, sum and concatenation read back as they were quantized", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    const TensorId up = net.deconv(4, {2, 2}, {{.strides = {2, 2}}, 2});
    const TensorId sum =
        net.binary(BinaryKind::Add, net.conv(up, 4), net.conv(up, 4, 3, Net::same_size({}, 2)));
    const TensorId joined = net.add(Concat{1}, {sum, net.conv(up, 8, 3, Net::same_size({}, 4))});
    return std::vector{net.conv(joined, 4), net.unary({FunctionKind::Sigmoid}, net.conv(joined, 2))};
  });
  for (const Destination& destination : kDestinations) check_quantized(graph, destination);
}

TEST_CASE("a model quantized for one API level is refused for another, by node", "[targets]") {
  const ScratchFolder scratch;
  const auto body = [](Net& net) {
    net.set_name("stem");
    return std::vector{net.conv(net.x, 4)};
  };
  const Graph graph = quantized_for(make_model(body), kNnapi);
  CHECK_THROWS_WITH(export_for_target(graph, "nnapi", {29}, scratch / "out"),
                    Contains("'stem") && Contains("--api-level 29"));
  CHECK(std::filesystem::is_empty(scratch.path()));
}

}  // namespace
}  // namespace qport::test
