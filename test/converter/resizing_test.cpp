// At another input size a converted model gives its source's answer, or refuses.
#include "runtime/resizing.h"

#include <catch2/catch.hpp>

#include "ir/file/qpm.h"
#include "ir/size_record.h"
#include "passes/rewrites/rewrites.h"
#include "runtime/session.h"
#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using Catch::Contains;

Graph imported_at(const std::string& nodes, const Shape& size) {
  const std::string weights =
      "int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}, int64[1] four = "
      "{4}, "
      "int64[1] six = {6}, int64[1] rest = {-1}, " +
      weight("w", Random().floats({2, 2, 3, 3}));
  return import_text(text("g (float[N, 2, H, W] x) => (float[] y) <{}> {{ {} }}", weights, nodes), 13,
                     {.input_shapes = {{.shape = size}}});
}

// Through a file, and by way of a third size, as a session that is resized again and again goes.
void check_follows(const std::string& nodes, const Shape& first, const std::vector<Shape>& others) {
  INFO(nodes);
  Session session(parse_qpm({serialize_qpm(imported_at(nodes, first))}));
  for (const Shape& size : others) {
    session.resize({&size, 1});
    const Graph source = imported_at(nodes, size);
    const std::vector<Array> inputs = random_inputs(source);
    CHECK(sqnr(Session(source).run(inputs), session.run(inputs)) > 100);
  }
}

void check_refuses(const std::string& nodes, const Shape& first, const Shape& other) {
  INFO(nodes);
  Graph graph = parse_qpm({serialize_qpm(imported_at(nodes, first))});
  CHECK_THROWS_WITH(resize_inputs(graph, {&other, 1}), Contains("--input-shape") && Contains("node '"));
}

// Its source gives 2x and 1 - x, and reshapes both to four rows of the input's width. It was converted at
// width 3.
TEST_CASE("a file of format version 2 still opens whole, and follows its source's sizes") {
  Graph graph = load_qpm(source_path("test/ir/fixtures/version-2.qpm"));
  CHECK(graph.metadata.alphabet == std::vector<std::string>{"a", "b", "狗"});
  CHECK(graph.preprocessing == Preprocessing{.fit = ImageFit::Line, .mean = {127.5}, .deviation = {127.5}});
  const Array input = Array::floats({1, 1, 2, 2}, {1, 2, 3, 4});
  resize_inputs(graph, {&input.shape(), 1});
  CHECK(Session(graph).run({&input, 1})[0] == Array::floats({4, 2}, {2, 4, 6, 8, 0, -1, -2, -3}));
}

TEST_CASE("a model follows the sizes that its source computes") {
  const std::string nodes = GENERATE(
      "c = Conv<pads = [1, 1, 1, 1]>(x, w) r = Relu(c) p = GlobalAveragePool(r) y = Flatten(p)",
      // A map becomes tokens and a map again, as in a text recognizer.
      "s = Shape(x) n = Slice(s, zero, two) flat = Concat<axis = 0>(n, rest) t = Reshape(x, flat) "
      "m = Softmax<axis = 2>(t) back = Reshape(m, s) y = Conv(back, w)",
      "u = Unsqueeze(x, one) t = Transpose<perm = [0, 1, 2, 4, 3]>(u) y = Squeeze(t, one)",
      // A decoder that resizes to its skip connection.
      "c = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w) s = Shape(x) "
      "up = Resize<mode = \"linear\">(c, , , s) y = Add(up, x)",
      // Attention.
      "c = Conv(x, w) s = Shape(c) n = Slice(s, zero, one) h = Slice(s, two, three) "
      "size = Concat<axis = 0>(n, two, h, rest) r = Reshape(c, size) k = Transpose<perm = [0, 1, 3, 2]>(r) "
      "half = Constant<value_float = 0.5>() q = Mul(r, half) a = MatMul(q, k) y = Softmax<axis = 3>(a)",
      // Only the channels are read from the shape.
      "s = Shape(x) c = Slice(s, one, two) half = Div(c, two) y = Slice(x, zero, half, one)");
  check_follows(nodes, {1, 2, 6, 8}, {{1, 2, 8, 6}, {1, 2, 7, 11}, {3, 2, 6, 8}, {1, 2, 6, 8}});
}

TEST_CASE("a model refuses a size that would change what was built into it") {
  const std::string nodes = GENERATE(
      // These four are simplified because of their size, and a global pool hides the difference in shape.
      "p = AveragePool<kernel_shape = [6, 6], strides = [6, 6]>(x) y = GlobalMaxPool(p)",
      "s = Slice(x, zero, six, three) y = GlobalAveragePool(s)",
      "size = Concat<axis = 0>(one, two, six, six) r = Resize(x, , , size) y = GlobalAveragePool(r)",
      "size = Concat<axis = 0>(one, two, rest, six) r = Reshape(x, size) c = Conv(r, w) y = GlobalMaxPool(c)",
      // A size becomes a factor, which is folded into the filter.
      "s = Shape(x) n = Slice(s, three, four) f = Cast<to = 1>(n) c = Conv(x, w) y = Div(c, f)",
      "s = Shape(x) n = Slice(s, three, four) half = Div(n, two) y = Slice(x, zero, half, three)",
      "y, unused = Split<axis = 3>(x)");
  check_refuses(nodes, {1, 2, 6, 6}, {1, 2, 6, 12});
}

TEST_CASE("a size that is built in leaves the other axes free") {
  check_follows("s = Shape(x) n = Slice(s, three, four) f = Cast<to = 1>(n) y = Div(x, f)", {1, 2, 6, 6},
                {{2, 2, 9, 6}});
}

TEST_CASE("a model that was rewritten for a target at its size takes only another batch") {
  Graph graph = imported_at("y = Conv<auto_pad = \"SAME_UPPER\", strides = [2, 2]>(x, w)", {1, 2, 6, 6});
  fix_input_sizes(graph, "it was rewritten");
  resize_inputs(graph, std::vector<Shape>{{4, 2, 6, 6}});
  CHECK(graph.shape(graph.outputs[0].tensor) == Shape{4, 2, 3, 3});
  CHECK_THROWS_WITH(resize_inputs(graph, std::vector<Shape>{{4, 2, 7, 7}}), Contains("it was rewritten"));

  Graph mixing = imported_at("y = Softmax<axis = 0>(x)", {1, 2, 6, 6});
  fix_input_sizes(mixing, "it was rewritten");
  CHECK_THROWS_WITH(resize_inputs(mixing, std::vector<Shape>{{4, 2, 6, 6}}), Contains("it was rewritten"));
}

TEST_CASE("a target's rewrite of a pool fixes the size, and one of an activation does not") {
  const auto rewritten = [](const std::string& nodes, const rewrites::Rule& rule) {
    Graph graph = imported_at(nodes, {1, 2, 6, 6});
    const size_t before = graph.nodes.size();
    rewrites::apply(graph, {rule});
    REQUIRE(graph.nodes.size() > before);
    return graph;
  };
  const std::vector<Shape> larger = {{1, 2, 7, 7}};
  Graph pool =
      rewritten("y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(x)",
                rewrites::simplify_pools);
  CHECK_THROWS_WITH(resize_inputs(pool, larger), Contains("rewritten for the target"));
  Graph activation = rewritten("y = Softplus(x)", rewrites::expand_functions({FunctionKind::Softplus}));
  resize_inputs(activation, larger);
  CHECK(activation.shape(activation.outputs[0].tensor) == larger[0]);
}

TEST_CASE("a file of format version 1 does not say what was built in, so it refuses another height") {
  Graph graph = load_qpm(source_path("test/ir/fixtures/version-1.qpm"));
  CHECK_THROWS_WITH(resize_inputs(graph, std::vector<Shape>{{1, 4, 12, 12}}), Contains("version 1"));
}

}  // namespace
}  // namespace qport::test
