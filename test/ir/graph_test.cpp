#include <catch2/catch.hpp>

#include "ir/geometry.h"
#include "ir/rewriter.h"
#include "ir/shape_rules.h"
#include "ir/verifier.h"
#include "test/common/helpers.h"

namespace qport {
namespace {

using Catch::Contains;

Shape shape_after(const Operator& op, const std::vector<Shape>& operands) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const Shape& shape : operands) types.push_back({.shape = shape});
  return infer_shape(op, types);
}

TEST_CASE("shape rules give the sizes worked out by hand") {
  const Window strided = {.strides = {2, 2}, .pads = {1, 1, 1, 1}};
  CHECK(shape_after(ConvBias{strided}, {{1, 3, 224, 224}, {8, 3, 3, 3}, {8}}) == Shape{1, 8, 112, 112});
  CHECK(shape_after(Deconv{strided, 2, {1, 0}}, {{1, 4, 5, 5}, {6, 2, 3, 3}, {6}}) == Shape{1, 6, 10, 9});
  CHECK(shape_after(Dense{}, {{2, 5, 7}, {3, 7}, {3}}) == Shape{2, 5, 3});
  CHECK(shape_after(MatMul{}, {{4, 1, 2, 3}, {5, 3, 6}}) == Shape{4, 5, 2, 6});
  // The third window would start in the padding.
  CHECK(shape_after(Pool{PoolKind::Average, {2, 2}, strided, true}, {{1, 1, 3, 4}}) == Shape{1, 1, 2, 3});
  CHECK(shape_after(Reshape{{Reshape::kCopy, Reshape::kRemaining}}, {{2, 3, 4}}) == Shape{2, 12});
  CHECK(shape_after(Slice{{1}, {-1}, {INT64_MIN}, {-2}}, {{2, 5}}) == Shape{2, 3});
  CHECK(shape_after(Gather{1}, {{2, 5, 3}, {4, 6}}) == Shape{2, 4, 6, 3});
}

TEST_CASE("SAME padding puts the odd cell where its rule says") {
  CHECK(resolve_pads({.strides = {2, 2}, .pad_rule = PadRule::SameUpper}, {4, 5}, {3, 3}) ==
        Pads{0, 1, 1, 1});
  CHECK(resolve_pads({.strides = {2, 2}, .pad_rule = PadRule::SameLower}, {4, 5}, {3, 3}) ==
        Pads{1, 1, 0, 1});
}

TEST_CASE("operands and attributes that do not fit are refused with their values") {
  CHECK_THROWS_WITH(shape_after(ConvBias{}, {{1, 3, 8, 8}, {8, 4, 3, 3}, {8}}), Contains("[8, 4, 3, 3]"));
  CHECK_THROWS_WITH(shape_after(ConvBias{}, {{1, 3, 2, 2}, {8, 3, 3, 3}, {8}}), Contains("larger input"));
  CHECK_THROWS_WITH(shape_after(ConvBias{{.strides = {0, 1}}}, {{1, 1, 2, 2}, {1, 1, 1, 1}, {1}}),
                    Contains("stride is 0"));
  CHECK_THROWS_WITH(shape_after(Binary{}, {{2, 3}, {4}}), Contains("do not broadcast"));
  CHECK_THROWS_WITH(shape_after(Tile{{1 << 30, 1 << 30}}, {{2, 2}}), Contains("limit"));
  CHECK_THROWS_WITH(Array({.shape = {1 << 20, 1 << 20}}), Contains("limit"));
}

TEST_CASE("a graph takes another input size, or names the node that cannot") {
  Graph graph;
  Builder build(graph);
  TensorId x = build.input("x", {.shape = {1, 2, 8, 8}});
  x = build.layer(ConvBias{{.strides = {2, 2}, .pad_rule = PadRule::SameUpper}}, x,
                  Array({.shape = {4, 2, 3, 3}}));
  x = build.add(Resize{.height_factor = 2, .width_factor = 2}, {x});
  build.output("map", x);
  reshape_inputs(graph, std::vector<Shape>{{1, 2, 9, 6}});
  CHECK(graph.shape(x) == Shape{1, 4, 10, 6});

  build.set_name("flatten");
  build.output("flat", build.reshape(x, {1, 240}));
  CHECK_THROWS_WITH(reshape_inputs(graph, std::vector<Shape>{{1, 2, 8, 8}}), Contains("node 'flatten'"));
}

TEST_CASE("each layout stores an element where its name says") {
  const Shape shape = {2, 9, 3, 5};
  const int64_t n = 1;
  const int64_t c = 6;
  const int64_t h = 2;
  const int64_t w = 3;
  const auto [name, position] = GENERATE_COPY(table<std::string, int64_t>({
      {"NCHW", ((n * 9 + c) * 3 + h) * 5 + w},
      {"nhwc", ((n * 3 + h) * 5 + w) * 9 + c},
      {"NCHW4", (((n * 3 + c / 4) * 3 + h) * 5 + w) * 4 + c % 4},
      {"NCHW44", (((n * 3 + c / 4) * 3 + h) * 5 + w) * 4 + c % 4},
      {"NCHW8", (((n * 2 + c / 8) * 3 + h) * 5 + w) * 8 + c % 8},
      {"NCHW88", (((n * 2 + c / 8) * 3 + h) * 5 + w) * 8 + c % 8},
      {"NCHW32", ((n * 3 + h) * 5 + w) * 32 + c},
      {"CHWN4", (((c / 4 * 3 + h) * 5 + w) * 2 + n) * 4 + c % 4},
      {"NHWCD4", (((n * 3 + h) * 3 + c / 4) * 5 + w) * 4 + c % 4},
  }));
  const Array plain = test::Random().floats(shape);
  const float expected = plain.values<float>()[((n * 9 + c) * 3 + h) * 5 + w];
  const Array stored = plain.in_layout(find_layout(name).data);
  CHECK(stored.values<float>()[position] == expected);
  CHECK(stored.in_layout({}) == plain);

  const Array filter = plain.in_layout(find_layout("NCHW44").filter);
  CHECK(filter.values<float>()[(((c / 4 * 3 + h) * 5 + w) * 4 + c % 4) * 4 + n] == expected);
}

TEST_CASE("quantizing rounds ties to even and saturates, per channel") {
  const Quantization quant = {.scale = 0.5, .factors = {1, 4}, .zero_points = {0, 100}, .axis = 0};
  const Array codes = quantize(Array::floats({2, 3}, {0.25, 0.75, -1000, 3, 5, 1000}), DataType::QS8, quant);
  CHECK(codes.to_integers() == std::vector<int64_t>{0, 2, -128, 102, 102, 127});
  CHECK(test::to_floats(codes) == std::vector<float>{0, 1, -64, 4, 4, 54});
}

TEST_CASE("copies of an array do not see each other's writes") {
  const Array original = Array::floats({2}, {1, 2});
  Array copy = original.reshaped({1, 2});
  copy.mutable_values<float>()[0] = 7;
  CHECK(original.values<float>()[0] == 1);
}

TEST_CASE("a rewrite folds a whole chain in one sweep, but not past a second reader") {
  Graph graph;
  Builder build(graph);
  TensorId x = build.input("x", {.shape = {4}});
  for (int link = 0; link < 6; ++link) {
    x = build.unary(Function::leaky(2), x);
    if (link == 1) build.output("early", x);
  }
  graph.tensors[x].origin.name = "last";
  build.output("late", build.unary({}, x));

  CHECK(rewrite(graph, [](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
    const Function function = node.as<Unary>()->function;
    if (function.is_identity()) return node.inputs[0];
    const std::optional<Node> before = edit.producer_as<Unary>(node.inputs[0]);
    if (!before || edit.readers(before->output) != 1) return std::nullopt;
    return edit.unary(Function::leaky(function.slope * before->as<Unary>()->function.slope),
                      before->inputs[0]);
  }));
  verify(graph);
  REQUIRE(graph.nodes.size() == 2);
  CHECK(graph.nodes[0].as<Unary>()->function.slope == 4);
  CHECK(graph.nodes[1].as<Unary>()->function.slope == 16);
  CHECK(graph.tensors.size() == 3);
  CHECK(graph.tensors[graph.outputs[1].tensor].origin.name == "last");
}

// A 1x1 integer convolution of two channels, with typically small scales.
Graph integer_layer(const Array& bias, const Layout& layout = {}) {
  Graph graph;
  Builder build(graph);
  const TensorId x = build.input("x", {DataType::QS8, {1, 2, 2, 2}, {.scale = 1e-3F}, layout});
  const Array filter =
      Array::integers({DataType::QS8, {2, 2, 1, 1}, {.factors = {1e-4F, 2e-4F}}}, Shape{1, 2, 3, -127});
  build.set_name("conv");
  build.output("y", build.layer(ConvBias{}, x, filter, bias));
  graph.tensors.back().type.layout = layout;
  return graph;
}

Array bias_with(std::vector<float> steps, const Shape& codes = {0, 0}) {
  return Array::integers({DataType::QS32, {2}, {.factors = std::move(steps)}}, codes);
}

TEST_CASE("the verifier holds the bias scale to a relative millionth") {
  CHECK_NOTHROW(verify(integer_layer(bias_with({1e-7F, 2e-7F}))));
  CHECK_THROWS_WITH(verify(integer_layer(bias_with({1e-7F, 2.00001e-7F}))),
                    Contains("node 'conv'") && Contains("channel 1 is not src_scale x filter_scale"));
  CHECK_THROWS_WITH(verify(integer_layer(Array::floats({2}, {0, 0}))), Contains("must be QS32"));
}

TEST_CASE("the verifier finds the first bias that can overflow") {
  const int64_t most = INT32_MAX - (3 + 127) * 128;
  CHECK_NOTHROW(verify(integer_layer(bias_with({1e-7F, 2e-7F}, {0, most}))));
  CHECK_THROWS_WITH(verify(integer_layer(bias_with({1e-7F, 2e-7F}, {0, most + 1}))), Contains("overflows"));
}

TEST_CASE("the bias-shape rule holds in every layout") {
  const Quantization steps = {.factors = {1e-7F, 2e-7F}, .axis = 1};
  for (const NamedLayout& named : named_layouts()) {
    CAPTURE(named.name);
    const auto verify_with = [&](Shape shape, const Layout& layout) {
      verify(integer_layer(Array({DataType::QS32, std::move(shape), steps, layout}), named.data));
    };
    CHECK_NOTHROW(verify_with({1, 2, 1, 1}, named.data));
    CHECK_NOTHROW(verify_with({1, 2, 2, 2}, named.data));
    CHECK_THROWS_WITH(verify_with({1, 2, 2, 1}, named.data), Contains("bias [1, 2, 2, 1]"));
    CHECK_THROWS_WITH(verify_with({1, 2, 2, 2}, named.data.plain() ? kNhwc : Layout{}),
                      Contains("result's layout"));
  }
}

TEST_CASE("the verifier refuses a broken structure") {
  Graph graph = integer_layer(bias_with({1e-7F, 2e-7F}));
  SECTION("a cycle") { graph.nodes[0].inputs[kSource] = graph.nodes[0].output; }
  SECTION("a tensor that does not exist") { graph.outputs[0].tensor = 99; }
  SECTION("a wrong shape") { graph.tensors.back().type.shape[2] = 3; }
  SECTION("a zero point outside the type") { graph.tensors[0].type.quant.zero_points = {128}; }
  SECTION("a zero scale") { graph.tensors[0].type.quant.scale = 0; }
  CHECK_THROWS_AS(verify(graph), Refusal);
}

}  // namespace
}  // namespace qport
