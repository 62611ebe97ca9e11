// The operators of attention: the reference against textbook formulas, and the kernels against the reference.
#include <catch2/catch.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ir/integer_product.h"
#include "ir/verifier.h"
#include "runtime/reference/reference.h"
#include "test/runtime/agreement.h"

namespace qport::test {
namespace {

using enum DataType;

Array on_floats(const Operator& op, const Array& input) {
  return reference::evaluate(op, {&input, 1}, input.type());
}

// With one scale for the tensor, or one for each index of `axis`. The zero point is often the middle code.
TensorId product_operand(Builder& build, Random& random, DataType dtype, Shape shape, int64_t axis) {
  const bool stored_transposed = random.coin();
  const auto last = std::ssize(shape) - 1;
  if (stored_transposed) std::swap(shape[last], shape[last - 1]);
  Quantization quant = axis < 0 ? random_encoding(random, dtype, 1, 0).quant
                                : random_encoding(random, dtype, shape[axis], axis).quant;
  if (axis < 0 && is_quantized(dtype)) quant = {.scale = quant.step(0), .zero_points = {quant.zero_point(0)}};
  if (is_quantized(dtype) && random.coin()) quant.zero_points = {dtype == QU8 ? 128 : 0};
  const TensorId input = build.input(text("input{}", build.graph().inputs.size()), {dtype, shape, quant});
  if (!stored_transposed) return input;
  Shape order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[last], order[last - 1]);
  return build.add(Transpose{order}, {input}, Encoding{dtype, quant});
}

Graph random_product(Random& random, DataType left_type, DataType right_type, DataType result_type) {
  Graph graph = {.rounding = random.coin() ? Rounding::FixedPoint : Rounding::NearestEven};
  Builder build(graph);
  const Shape left = {random.integer(1, 2), random.integer(1, 3), pick<int64_t>(random, {1, 5, 13, 49}),
                      random.integer(1, 37)};
  Shape right = {random.integer(1, left[0]), random.coin() ? 1 : left[1], left[3],
                 pick<int64_t>(random, {1, 7, 16, 35, 70})};
  right.erase(right.begin(), right.begin() + random.integer(0, 2));
  const TensorId first = product_operand(build, random, left_type, left, 1);
  const TensorId second = product_operand(build, random, right_type, right, std::ssize(right) - 3);
  const int64_t axis = pick<int64_t>(random, {1, 1, 3});
  const Encoding result = random_encoding(random, result_type, axis == 1 ? left[1] : right.back(), axis, 4);
  build.output("product", build.add(MatMul{}, {first, second}, result));
  return graph;
}

}  // namespace

TEST_CASE("GELU is within a millionth of its definition") {
  for (int i = -3000; i <= 3000; ++i) {
    const float x = static_cast<float>(i) / 200;
    const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
    REQUIRE(reference::evaluate({FunctionKind::Gelu}, x) ==
            Approx(x * std::erfc(-x / std::numbers::sqrt2) / 2).epsilon(0).margin(1e-6));
    REQUIRE(reference::evaluate({FunctionKind::GeluTanh}, x) ==
            Approx(x * (1 + std::tanh(inner)) / 2).epsilon(0).margin(1e-6));
  }
  CHECK(reference::evaluate({FunctionKind::Gelu}, 1e30F) == 1e30F);
  CHECK(std::abs(reference::evaluate({FunctionKind::Gelu}, -kInfinity)) < 1e-20F);
  CHECK(std::isnan(reference::evaluate({FunctionKind::Gelu}, std::nanf(""))));
}

TEST_CASE("softmax and normalization keep their precision on a long line") {
  Random random(1);
  const Array line = random.floats({1, 100000}, 10, 30);
  double total = 0;
  double mean = 0;
  double variance = 0;
  for (const double x : line.values<float>()) total += std::exp(x);
  for (const double x : line.values<float>()) mean += x / 100000;
  for (const double x : line.values<float>()) variance += (x - mean) * (x - mean) / 100000;
  const Array shares = on_floats(Softmax{1}, line);
  const Array normalized = on_floats(Normalize{1, 0}, line);
  for (size_t i = 0; i < 100000; i += 997) {
    const double x = line.values<float>()[i];
    REQUIRE(shares.values<float>()[i] == Approx(std::exp(x) / total).epsilon(3e-6));
    REQUIRE(normalized.values<float>()[i] == Approx((x - mean) / std::sqrt(variance)).margin(1e-6));
  }
}

TEST_CASE("masked scores get exactly nothing, also when a whole row is masked", "[kernels]") {
  const float no = -kInfinity;
  const Array scores = Array::floats({3, 3}, {2, no, 2, no, no, no, -1e9F, 5, -3e38F});
  CHECK((on_floats(Softmax{1}, scores) == Array::floats({3, 3}, {0.5F, 0, 0.5F, 0, 0, 0, 0, 1, 0})));
  Graph graph;
  Builder build(graph);
  build.output("shares", build.add(Softmax{1}, {build.input("scores", scores.type())}));
  check_against_reference(graph, {&scores, 1}, Match::Exactly);
}

TEST_CASE("softmax and normalization equal the reference at every length", "[kernels]") {
  for_seeds(90, [](Random& random) {
    const int64_t length = random.integer(1, 70) + pick(random, {0, 0, 0, 1000, 2040});
    Graph graph;
    Builder build(graph);
    const TensorId x =
        random_input(build, random, pick(random, {F32, QS8, QU8}), {random.integer(1, 11), length});
    const Operator op = pick<Operator>(random, {Softmax{1}, Softmax{1, true}, Normalize{1}});
    build.output("y", build.add(op, {x}, random_encoding(random, pick(random, {F32, F32, QS8}), length)));
    check_against_reference(graph, random_inputs(random, graph), Match::Exactly);
  });
}

TEST_CASE("rows that are divided by their peaks equal the reference", "[kernels]") {
  for_seeds(30, [](Random& random) {
    Graph graph;
    Builder build(graph);
    const TensorId x = build.input("x", {.shape = {2, random.integer(1, 30), random.integer(2, 300)}});
    const TensorId peaks = build.add(Reduce{ReduceKind::Max, {2}}, {x});
    const Encoding result = random_encoding(random, pick(random, {F32, QS8}), 2, 0);
    build.output("y", build.add(Binary{BinaryKind::Div}, {x, peaks}, result));
    check_against_reference(graph, random_inputs(random, graph), Match::Exactly);
  });
}

TEST_CASE("an integer matrix product is the product of the real values") {
  for_seeds(20, [](Random& random) {
    const Graph graph = random_product(random, QS8, QU8, F32);
    const std::vector<Array> codes = random_inputs(random, graph);
    Graph in_floats = graph;
    for (Tensor& tensor : in_floats.tensors) tensor.type = {.shape = tensor.type.shape};
    const std::vector<Array> reals = {dequantize(codes[0]), dequantize(codes[1])};
    REQUIRE(sqnr(reference::run(in_floats, reals), reference::run(graph, codes)) > 100);
  });
}

TEST_CASE("integer matrix products equal the reference", "[kernels]") {
  for_seeds(100, [](Random& random) {
    const DataType left = pick(random, {QS8, QS8, QU8, QU4});
    const DataType right = pick(random, {QS8, QS8, QU8, QS4});
    const Graph graph = random_product(random, left, right, pick(random, {F32, QS8, QU8, QS16}));
    REQUIRE_THAT(check_against_reference(graph, random_inputs(random, graph), Match::Exactly),
                 !Catch::Contains("REFERENCE"));
  });
}

TEST_CASE("other matrix products are close to the reference", "[kernels]") {
  for_seeds(40, [](Random& random) {
    const DataType left = pick(random, {F32, F32, QS16});
    const Graph graph = random_product(random, left, pick(random, {F32, F32, QS8}), F32);
    REQUIRE_THAT(check_against_reference(graph, random_inputs(random, graph), Match::Closely),
                 !Catch::Contains("REFERENCE"));
  });
}

TEST_CASE("the deepest safe product is exact, and a deeper one is refused", "[kernels]") {
  const auto product_of_depth = [](int64_t depth) {
    Graph graph;
    Builder build(graph);
    const TensorId left = build.input("left", {QU8, {1, depth}});
    const TensorId right = build.input("right", {QU8, {depth, 1}});
    build.output("product", build.add(MatMul{}, {left, right}, Encoding{}));
    return graph;
  };
  const Graph graph = product_of_depth(kSafeProductDepth);
  const std::vector<int64_t> highest(kSafeProductDepth, 255);
  const std::vector inputs = {Array::integers(graph.type(graph.inputs[0].tensor), highest),
                              Array::integers(graph.type(graph.inputs[1].tensor), highest)};
  CHECK(reference::run(graph, inputs)[0].values<float>()[0] ==
        static_cast<float>(kSafeProductDepth * 255 * 255));
  check_against_reference(graph, inputs, Match::Exactly);
  CHECK_THROWS_WITH(verify(product_of_depth(kSafeProductDepth + 1)), Catch::Contains("overflows 32 bits"));
}

}  // namespace qport::test
