// Every operator, in the forms that need rewriting too, gives the reference's answer on every target.
#include <catch2/catch.hpp>

#include "ir/file/qpm.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

void check_everywhere(const Graph& graph) {
  CHECK(agreement(graph, exported_and_read(graph, {"onnx"})) > 100);
  for (const Destination& destination : kDestinations) {
    INFO(destination.label());
    CHECK(agreement(graph, exported_and_read(graph, destination)) > 100);

    Graph lowered = graph;
    lower_for_target(lowered, destination.rules());
    Graph twice = lowered;
    lower_for_target(twice, destination.rules());
    CHECK((serialize_qpm(twice) == serialize_qpm(lowered)));
  }
}

// On the input, and on a convolution's result, which NNAPI holds as NHWC.
void check_operators(const std::vector<Operator>& operators) {
  for (size_t i = 0; i < operators.size(); ++i) {
    INFO(operator_label(operators[i]) << ", number " << i);
    check_everywhere(make_model([&](Net& net) -> std::vector<TensorId> {
      return {net.apply(operators[i]), net.add(operators[i], {net.conv(net.x, 4)})};
    }));
  }
}

void check_on_shape(const Shape& shape, const std::vector<Operator>& operators) {
  for (size_t i = 0; i < operators.size(); ++i) {
    INFO(operator_label(operators[i]) << ", number " << i << ", on " << to_string(shape));
    check_everywhere(make_model([&](Net& net) { return std::vector{net.apply(operators[i])}; }, shape));
  }
}

TEST_CASE("convolutions export exactly", "[targets]") {
  struct Case {
    int64_t outputs;
    int64_t kernel;
    ConvBias op;
  };
  const Window dilated = {.dilations = {2, 3}, .pads = {2, 3, 2, 3}};
  const std::vector<Case> cases = {
      {5, 3, {{.strides = {2, 1}, .pads = {0, 2, 1, 0}}}},
      {5, 3, {{.strides = {2, 2}, .pad_rule = PadRule::SameLower}}},
      {5, 1, {{.pads = {1, 2, 3, 0}}}},
      {5, 3, {dilated}},
      {6, 3, Net::same_size({}, 2)},
      {6, 3, {dilated, 2, Function::relu()}},
      {4, 3, Net::same_size(Function::relu6(), 4)},
      {12, 3, {dilated, 4}},
      {5, 3, Net::same_size(Function::clamp(-0.2F, 0.3F))},
      {5, 3, Net::same_size(Function::clamp(0, 0.3F))},
      {5, 3, Net::same_size(Function::leaky(0.1F))},
      {5, 3, Net::same_size({FunctionKind::Silu})},
  };
  const size_t i = GENERATE_COPY(range<size_t>(0, cases.size()));
  CAPTURE(i);
  check_everywhere(make_model([&](Net& net) {
    return std::vector{net.conv(net.x, cases[i].outputs, cases[i].kernel, cases[i].op)};
  }));
}

TEST_CASE("large depthwise filters export exactly", "[targets]") {
  const Shape filter = GENERATE(Shape{4, 1, 7, 7}, Shape{4, 1, 9, 6}, Shape{4, 1, 1, 28});
  const Window window =
      GENERATE(Window{.pad_rule = PadRule::SameUpper}, Window{.strides = {2, 2}, .pads = {3, 3, 3, 3}},
               Window{.strides = {3, 1}}, Window{.dilations = {2, 1}, .pads = {1, 0, 4, 2}});
  CAPTURE(filter, window.strides.height, window.dilations.height);
  const auto body = [&](Net& net) {
    return std::vector{
        net.add(ConvBias{window, 4, Function::relu6()}, {net.x, net.weights(filter), net.weights({4})})};
  };
  check_everywhere(make_model(body, {1, 4, 14, 30}));
}

TEST_CASE("transposed convolutions export exactly", "[targets]") {
  const std::vector<Deconv> cases = {
      {{.strides = {2, 2}, .pads = {1, 0, 1, 1}}, 1, {1, 1}, Function::relu()},
      {{.strides = {2, 3}}, 1, {1, 2}},
      {{.strides = {2, 2}, .pads = {1, 1, 1, 1}}, 4},
      {{.strides = {3, 2}, .pads = {5, 0, 4, 3}}, 2, {0, 1}},
      {{.dilations = {2, 3}, .pads = {1, 0, 0, 2}}},
  };
  const size_t i = GENERATE_COPY(range<size_t>(0, cases.size()));
  CAPTURE(i);
  check_everywhere(make_model([&](Net& net) { return std::vector{net.deconv(8, {4, 3}, cases[i])}; }));
}

TEST_CASE("a transposed convolution whose only row is output padding exports", "[targets]") {
  const Deconv deconv = {{.strides = {2, 2}, .pads = {1, 1, 1, 1}}, 1, {1, 1}};
  check_everywhere(make_model(
      [&](Net& net) {
        return std::vector{net.deconv(3, {2, 3}, deconv)};
      },
      {1, 4, 1, 6}));
}

TEST_CASE("a layer's residual and full-size bias are written as additions", "[targets]") {
  check_everywhere(make_model([](Net& net) {
    const std::vector operands = {net.x, net.weights({4, 4, 3, 3}), net.weights(kFeatureMap), net.x};
    return std::vector{net.add(Net::same_size(Function::relu()), operands),
                       net.add(Net::same_size({FunctionKind::HardSwish}), operands)};
  }));
}

TEST_CASE("dense layers and matrix products export at any rank", "[targets]") {
  const Shape shape = GENERATE(Shape{3, 5}, Shape{2, 3, 5}, Shape{2, 1, 3, 5}, Shape{2, 2, 2, 3, 5});
  CAPTURE(shape);
  const auto body = [&](Net& net) {
    Shape turned = shape;
    std::swap(turned.back(), turned.end()[-2]);
    return std::vector{net.dense(net.x, 4), net.add(MatMul{}, {net.x, net.reshape(net.x, turned)}),
                       net.add(MatMul{}, {net.weights({2, 6, 3}), net.x}),
                       net.add(MatMul{}, {net.x, net.weights({5, 2})})};
  };
  check_everywhere(make_model(body, shape));
}

TEST_CASE("every function exports", "[targets]") {
  using enum FunctionKind;
  const auto kind = static_cast<FunctionKind>(GENERATE(range(0, static_cast<int>(Cos) + 1)));
  INFO(function_name(kind));
  const Function function =
      kind == Clamp ? Function::clamp(-kInfinity, 1) : Function{.kind = kind, .slope = 0.3F, .offset = 0.4F};
  check_everywhere(make_model([&](Net& net) {
    TensorId x = net.binary(BinaryKind::Mul, net.conv(net.x, 4), net.scalar(4));
    // Quarters, so that some values are ties and some are zero.
    const TensorId ties = net.binary(BinaryKind::Mul, net.unary({Floor}, x), net.scalar(0.25F));
    if (kind == Log || kind == Sqrt || kind == Reciprocal)
      return std::vector{net.unary(function, net.unary({Abs}, x))};
    return std::vector{net.unary(function, x), net.unary(function, ties),
                       net.unary(function, net.conv(net.x, 4))};
  }));
}

TEST_CASE("every binary operator exports, with broadcasting", "[targets]") {
  const auto kind =
      static_cast<BinaryKind>(GENERATE(range(0, static_cast<int>(BinaryKind::LessOrEqual) + 1)));
  INFO(operator_label(Binary{kind}));
  check_everywhere(make_model([&](Net& net) {
    TensorId x = net.conv(net.x, 4);
    if (kind == BinaryKind::Pow) x = net.unary({FunctionKind::Abs}, x);
    const TensorId row = net.add(Reduce{ReduceKind::Max, {0, 1, 2}, false}, {x});
    std::vector results = {net.binary(kind, x, row), net.binary(kind, row, x),
                           net.binary(kind, net.add(Reduce{ReduceKind::Max, {3}}, {x}), row)};
    for (const Shape& shape : {Shape{}, Shape{4, 1, 1}, Shape{9, 1}})
      results.push_back(net.binary(kind, x, net.weights(shape)));
    if (!Binary{kind}.compares())
      results.push_back(net.add(Binary{kind, Function::clamp(-0.5F, 0.7F)}, {x, net.x}));
    return results;
  }));
}

TEST_CASE("truth values and class numbers keep their values and types", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    const TensorId x = net.conv(net.x, 4);
    const TensorId both = net.binary(BinaryKind::Mul, net.binary(BinaryKind::Less, x, net.x),
                                     net.binary(BinaryKind::Less, net.scalar(0), x));
    const TensorId classes = net.add(ArgMax{1, false}, {x});
    return std::vector{net.add(Select{}, {both, x, net.scalar(2)}), classes,
                       net.transpose(classes, {0, 2, 1}),
                       net.add(ArgMax{2, true, true}, {net.unary({FunctionKind::Floor}, x)})};
  });
  check_everywhere(graph);
  const Graph read = exported_and_read(graph, kNnapi);
  CHECK(read.type(read.outputs[1].tensor) == TensorType{DataType::I64, {1, 9, 8}});
}

TEST_CASE("pools export exactly", "[targets]") {
  const PoolKind kind = GENERATE(PoolKind::Max, PoolKind::Average);
  const Window padded = {.strides = {2, 2}, .pads = {1, 1, 0, 1}};
  check_operators({Pool{kind, {3, 3}, padded}, Pool{kind, {3, 3}, padded, true},
                   Pool{kind, {3, 3}, padded, true, true},
                   Pool{kind, {2, 2}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}, true, true},
                   Pool{kind, {2, 3}, {.strides = {2, 2}, .pad_rule = PadRule::SameLower}},
                   Pool{kind, {2, 2}, {.dilations = {3, 2}, .pads = {1, 1, 1, 1}}, false, true},
                   Pool{kind, {9, 8}}, AdaptivePool{kind}, AdaptivePool{kind, {3, 2}},
                   AdaptivePool{kind, {4, 3}}, AdaptivePool{kind, {11, 8}}});
}

TEST_CASE("every resize convention exports exactly", "[targets]") {
  const auto rule = static_cast<CoordinateRule>(GENERATE(range(0, 5)));
  CAPTURE(rule);
  check_operators({Resize{ResizeMode::Linear, rule, {}, Size2{20, 5}},
                   Resize{ResizeMode::Linear, rule, {}, {}, 1.7F, 0.2F},
                   Resize{ResizeMode::Nearest, rule, NearestRule::Floor, {}, 2, 2},
                   Resize{ResizeMode::Nearest, rule, NearestRule::RoundPreferFloor, Size2{6, 15}},
                   Resize{ResizeMode::Nearest, rule, NearestRule::RoundPreferCeil, Size2{41, 82}}});
}

TEST_CASE("reductions and normalizations export exactly", "[targets]") {
  using enum ReduceKind;
  check_operators({Reduce{Mean, {2, 3}, false}, Reduce{Mean, {1}}, Reduce{Max, {3}}, Reduce{Max, {1, 2}},
                   Reduce{Min, {0, 1, 2, 3}, false}, Reduce{Sum, {2}}, Reduce{L2, {1}, false},
                   Reduce{Product, {1}}, Reduce{Sum, {}}, Softmax{1}, Softmax{3, true}, Normalize{2},
                   Lrn{3, 0.5F}, Lrn{4, 0.5F}});
}

TEST_CASE("operators that move data export exactly", "[targets]") {
  const Shape before = {0, 1, 2, 0};
  const Shape after = {0, 0, 1, 3};
  check_operators(
      {Reshape{{2, -1}}, Transpose{{0, 2, 3, 1}}, Transpose{{0, 3, 1, 2}}, Transpose{{3, 1, 0, 2}},
       Slice{{1, 3}, {1, -5}, {3, 100}, {1, 2}}, Slice{{2}, {-1}, {-100}, {-2}}, Pad{before, after},
       Pad{before, after, PadMode::Constant, 0.5F}, Pad{before, after, PadMode::Reflect},
       Pad{before, after, PadMode::Edge}, Pad{before, after, PadMode::Wrap},
       Pad{{0, -1, 2, 0}, {0, 1, -3, 0}}, Tile{{2, 1, 1, 3}}, DepthToSpace{2}, ChannelShuffle{2}});
  check_on_shape({2, 12, 4, 6}, {DepthToSpace{2, true}, SpaceToDepth{2}});
  check_everywhere(make_model([](Net& net) {
    const TensorId x = net.conv(net.x, 4);
    const auto gather = [&](const Shape& shape, const std::vector<int64_t>& indices) {
      return net.add(Gather{1}, {x, net.constant(Array::integers({DataType::I64, shape}, indices))});
    };
    return std::vector{gather({}, {-1}), gather({3}, {3, 0, 3}), gather({2, 2}, {1, -2, 0, 3}),
                       net.add(Concat{2}, {x, net.weights({1, 4, 2, 8}), net.slice(x, 2, 3, 3), net.x})};
  }));
}

TEST_CASE("ranks below and above 4 export exactly", "[targets]") {
  check_on_shape({6},
                 {Softmax{0}, ArgMax{0, false}, ArgMax{0}, Reduce{ReduceKind::Mean, {0}, false}, Tile{{2}}});
  check_on_shape({2, 6, 3}, {Softmax{1}, Transpose{{2, 0, 1}}, ChannelShuffle{3}, Pad{{1, 0, 2}, {0, 1, 0}}});
  const Shape high = {2, 3, 2, 4, 3, 2};
  check_on_shape(
      high,
      {Transpose{{5, 3, 1, 4, 2, 0}}, Transpose{{0, 1, 4, 2, 5, 3}}, Softmax{2}, ArgMax{3, false},
       Reduce{ReduceKind::L2, {1, 4}}, Slice{{1, 3}, {1, 0}, {3, 4}, {1, 2}}, Normalize{3},
       Pad{{0, 1, 0, 0, 0, 2}, {0, 0, 0, 1, 0, 0}}, Tile{{1, 2, 1, 1, 2, 1}}, Unary{{FunctionKind::Gelu}}});
  const auto broadcasts = [](Net& net) {
    return std::vector{net.binary(BinaryKind::Add, net.x, net.weights({3, 1, 4, 1, 2})),
                       net.binary(BinaryKind::Mul, net.x, net.weights({2, 4, 1, 1})),
                       net.add(Concat{4}, {net.x, net.x})};
  };
  check_everywhere(make_model(broadcasts, high));
}

TEST_CASE("an output may be an input, a constant or another output", "[targets]") {
  check_everywhere(make_model([](Net& net) {
    const TensorId x = net.conv(net.x, 2);
    return std::vector{net.x, net.weights({3}), x, x, net.reshape(net.x, {2, 2, 3, 3, 8})};
  }));
}

}  // namespace
}  // namespace qport::test
