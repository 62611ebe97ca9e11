// Files that other tools have touched, each against the standard operators that it stands for.
#include <catch2/catch.hpp>

#include "runtime/reference/reference.h"
#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using Catch::Contains;

// Imports graphs that share an input x and weights.
class Twins {
 public:
  explicit Twins(Shape input) : input_(std::move(input)) {}

  Twins& with(const std::string& name, const Shape& shape) {
    return with(weight(name, random_.floats(shape, 0.1F, 1)));
  }
  Twins& with(const std::string& declaration) {
    weights_.push_back(declaration);
    return *this;
  }

  Graph read(const std::string& nodes) const {
    const std::string declared = weights_.empty() ? "" : text("<{}>", join(weights_));
    return import_text(text("g (float{} x) => (float y) {} {{ {} }}", to_string(input_), declared, nodes));
  }

  // Returns the first graph's operators.
  std::string check_same(const std::string& nodes, const std::string& plain_nodes) const {
    INFO(nodes);
    const Graph graph = read(nodes);
    const std::vector<Array> inputs = random_inputs(graph);
    CHECK(sqnr(reference::run(read(plain_nodes), inputs), reference::run(graph, inputs)) > 100);
    return labels(graph);
  }

 private:
  Shape input_;
  Random random_;
  std::vector<std::string> weights_;
};

}  // namespace

TEST_CASE("ONNX Runtime's fused layers become layers") {
  Twins maps({1, 2, 4, 4});
  maps.with("w", {2, 2, 1, 1}).with("b", {2}).with("float low = {-1}, float high = {2}");
  CHECK(maps.check_same(
            R"(y = com.microsoft.FusedConv<activation="Clip", activation_params=[-1.0,2.0]>(x, w, b, x))",
            "c = Conv(x, w, b) s = Add(c, x) y = Clip(s, low, high)") == "ConvBias");
  maps.check_same(
      R"(y = com.microsoft.FusedConv<activation="HardSigmoid", activation_params=[0.1,0.4]>(x, w))",
      "c = Conv(x, w) y = HardSigmoid<alpha=0.1, beta=0.4>(c)");
  CHECK_THROWS_WITH(maps.read(R"(y = com.microsoft.FusedConv<activation="Shape">(x, w))"),
                    Contains("activation='Shape'"));

  Twins rows({3, 4});
  rows.with("w", {5, 4}).with("b", {5});
  CHECK(
      rows.check_same(
          R"(y = com.microsoft.FusedGemm<transB=1, alpha=2.0, activation="LeakyRelu", activation_alpha=0.3>(x, w, b))",
          "g = Gemm<transB=1, alpha=2.0>(x, w, b) y = LeakyRelu<alpha=0.3>(g)") == "Dense");

  Twins({3, 2, 4})
      .with("float half = {0.5}")
      .check_same(
          "y = com.microsoft.FusedMatMul<alpha=0.5, transBatchA=1, transBatchB=1, transB=1>(x, x)",
          "a = Transpose<perm=[1,0,2]>(x) b = Transpose<perm=[1,2,0]>(x) p = MatMul(a, b) y = Mul(p, half)");
}

TEST_CASE("ONNX Runtime's GELU and normalization forms") {
  Twins tokens({1, 3, 4});
  tokens.with("g", {4}).with("b", {4}).with("c", {4}).with("float alpha = {1.702}");
  tokens.check_same("y = com.microsoft.BiasGelu(x, b)", "s = Add(x, b) y = Gelu(s)");
  tokens.check_same("y = com.microsoft.FastGelu(x)", R"(y = Gelu<approximate="tanh">(x))");
  tokens.check_same("y = com.microsoft.QuickGelu(x)", "s = Mul(x, alpha) t = Sigmoid(s) y = Mul(x, t)");
  tokens.check_same(
      "r = Relu(x) n, mean, spread, s = com.microsoft.SkipLayerNormalization<epsilon=0.1>(x, r, g, b, c) y = "
      "Mul(n, s)",
      "r = Relu(x) s = Sum(x, r, c) n = LayerNormalization<epsilon=0.1>(s, g, b) y = Mul(n, s)");
}

TEST_CASE("A file from quantize_dynamic is the float model with its weights") {
  Twins maps({1, 2, 3, 3});
  maps.with("uint8[2,2,1,1] q = {0, 130, 255, 100}, uint8 qz = {128}, float qs = {0.5}")
      .with("float[2,2,1,1] w = {-64, 1, 63.5, -14}")
      .with("int8[3,2] m = {1, -2, 3, 4, -5, 6}, int8[2] mz = {0, 1}, float[2] ms = {1, 2}")
      .with("float[3,2] real_m = {1, -6, 3, 6, -5, 10}");
  const std::string quantizer = "codes, scale, zero = DynamicQuantizeLinear(x) ";
  const Warnings warnings;
  CHECK(maps.check_same(
            quantizer +
                "i = ConvInteger(codes, q, zero, qz) f = Cast<to=1>(i) s = Mul(scale, qs) y = Mul(f, s)",
            "y = Conv(x, w)") == "ConvBias");
  CHECK_THAT(warnings.text, Contains("read as a float model"));
  CHECK(maps.check_same(
            quantizer +
                "i = MatMulInteger(codes, m, zero, mz) f = Cast<to=1>(i) s = Mul(scale, ms) y = Mul(f, s)",
            "y = MatMul(x, real_m)") == "Dense");
  maps.check_same("y = com.microsoft.DynamicQuantizeMatMul(x, m, ms, mz)", "y = MatMul(x, real_m)");
  maps.check_same(quantizer + "y = com.microsoft.MatMulIntegerToFloat(codes, m, scale, ms, zero, mz)",
                  "y = MatMul(x, real_m)");
  // Codes that are read for their own sake have no float twin.
  CHECK_THROWS_WITH(maps.read(quantizer + "y = Cast<to=1>(codes)"), Contains("DynamicQuantizeLinear"));
}

TEST_CASE("Core ML's operators") {
  Twins maps({1, 2, 5, 6});
  maps.with("float two = {2}, float three = {3}, float[2,1,1] b = {-1, 4}")
      .with("int64[2] from = {2, 1}, int64[2] to = {5, 3}, int64[2] axes = {2, 3}");
  maps.check_same("y = ImageScaler<scale=2.0, bias=[-1.0, 4.0]>(x)", "s = Mul(x, two) y = Add(s, b)");
  maps.check_same("y = Affine<alpha=2.0, beta=3.0>(x)", "s = Mul(x, two) y = Add(s, three)");
  maps.check_same("y = Crop<border=[1,2,3,0]>(x)", "y = Slice(x, from, to, axes)");
  maps.check_same("y = Crop<border=[1,2,0,0], scale=[3,2]>(x)", "y = Slice(x, from, to, axes)");
  CHECK_THROWS_WITH(maps.read("y = Crop<border=[3,0,3,0]>(x)"), Contains("crops cells 3 to 3"));
}

TEST_CASE("spatial=0 takes statistics for each channel, as MXNet has them, or for each element") {
  Twins maps({1, 2, 2, 3});
  maps.with("c", {2}).with("e", {2, 2, 3});
  maps.check_same("y = BatchNormalization<spatial=0>(x, c, c, c, c)",
                  "y = BatchNormalization(x, c, c, c, c)");
  maps.check_same("y = BatchNormalization<spatial=0, epsilon=0.0>(x, e, e, e, e)",
                  "d = Sub(x, e) r = Sqrt(e) s = Mul(d, r) y = Add(s, e)");
}

TEST_CASE("Einsum is a product, a sum or a transpose") {
  Twins maps({2, 3, 4, 5});
  maps.with("w", {5, 6}).with("v", {1, 6}).with("int64[1] one = {1}");
  CHECK(maps.check_same(R"(y = Einsum<equation="ij,...i->...j">(w, x))", "y = MatMul(x, w)") ==
        "Reshape Dense Reshape");
  maps.check_same(R"(y = Einsum<equation="bhid, bhjd -> bhij">(x, x))",
                  "t = Transpose<perm=[0,1,3,2]>(x) y = MatMul(x, t)");
  maps.check_same(R"(y = Einsum<equation="dCba">(x))", "y = Transpose<perm=[1,3,2,0]>(x)");
  maps.check_same(R"(y = Einsum<equation="abcd,de,ce->ace">(x, w, v))",
                  "s = ReduceSum<keepdims=0>(x, one) p = MatMul(s, w) y = Mul(p, v)");
  CHECK_THROWS_WITH(maps.read(R"(y = Einsum<equation="abcd,ae">(x, w))"),
                    Contains("'a' is both 2 and 5 long"));
}

TEST_CASE("A computed filter gives what the same filter gives as a constant") {
  Twins maps({2, 4, 7, 8});
  maps.with("stored", {6, 2, 3, 2}).with("b", {6}).with("float zero = {0}");
  const std::string conv = "y = Conv<group=2, strides=[2,1], dilations=[1,3], pads=[1,0,2,1]>";
  CHECK_THAT(maps.check_same(
                 "m = ReduceMax<keepdims=0>(x) none = Min(m, zero) w = Add(stored, none) c = Add(b, none) " +
                     conv + "(x, w, c)",
                 conv + "(x, stored, b)"),
             Contains("MatMul"));
}

TEST_CASE("A row of attention that is masked entirely gives 0") {
  const std::string mask = GENERATE("bool[2,2] mask = {0, 0, 0, 1}", "float[2,2] open = {0, 0, 0, 1}");
  const std::string nodes = mask.starts_with("float") ? "mask = Log(open)" : "";
  const Graph graph = import_text(
      text("g (float[1,1,2,2] x) => (float y) <{}> {{ {} y = Attention(x, x, x, mask) }}", mask, nodes), 23);
  CHECK(run_on(graph, {1, 2, 3, 4}) == Floats{0, 0, 3, 4});
}

TEST_CASE("Computed indices pick the elements that they name") {
  const auto picked = [](const std::string& weights, const std::string& nodes) {
    return run_on(import_text(text("g (float[2,3] x) => (float y) <{}> {{ {} }}", weights, nodes)),
                  {-1, 0, 1, 2, 1, -2});
  };
  const std::string table = "float[2,3] t = {10, 11, 12, 20, 21, 22}";
  CHECK(picked(table, "i = Cast<to=7>(x) y = GatherElements<axis=1>(t, i)") ==
        Floats{12, 10, 11, 22, 21, 21});
  CHECK(picked(table + ", int64[3] s = {2, 3, 1}",
               "i = Cast<to=7>(x) j = Reshape(i, s) y = GatherND<batch_dims=1>(t, j)") ==
        Floats{12, 10, 11, 22, 21, 21});
  CHECK(picked("int64[1] k = {2}, int64[2] r = {1, 3}",
               "m = ReduceMax<axes=[1]>(x) v, i = TopK<axis=0>(m, k) rows = Tile(i, r) y = GatherElements(x, "
               "rows)") == Floats{2, 1, -2, -1, 0, 1});
}

TEST_CASE("The cut before NMS keeps boxes, scores and classes, and no mask") {
  CHECK_THROWS_WITH(import_text(R"(g (float[1,5,4] x) => (float b, float s, int64 c) <float least = {0.25}> {
      boxes = Relu(x)
      scores = ReduceMax<axes=[2]>(x)
      classes = ArgMax<axis=2>(x)
      mask = Greater(scores, least)
      some = NonZero(mask)
      kept = NonMaxSuppression(boxes, scores, some)
      b = Gather(boxes, kept)
      s = Gather(scores, kept)
      c = Gather(classes, kept) })"),
                    Catch::EndsWith("--outputs boxes,scores,classes"));
}

}  // namespace qport::test
