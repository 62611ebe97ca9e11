// The forms that ONNX files come in, the import options, and refusals.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <catch2/catch.hpp>

#include "ir/shape_rules.h"
#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using Catch::Contains;

constexpr const char* kScaled = "g (float[2] x) => (float[2] y) <float[2] w = {2.0, -3.0}> { y = Mul(x, w) }";

onnx::ModelProto parsed(const std::string& graph, int opset = 13) {
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(onnx_bytes(graph, opset)));
  return model;
}

Graph imported(const onnx::ModelProto& model) { return import_bytes(model.SerializeAsString()); }

onnx::TensorProto& emptied_weight(onnx::ModelProto& model) {
  onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
  tensor.clear_float_data();
  return tensor;
}

std::string with_external_weight(const std::string& location, const std::string& offset) {
  onnx::ModelProto model = parsed(kScaled);
  onnx::TensorProto& tensor = emptied_weight(model);
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model.SerializeAsString();
}

}  // namespace

TEST_CASE("Open sizes come from the options, and an open batch is 1") {
  const std::string two =
      "g (float[N,3,H,W] a, float[N,2] b) => (float y, float z) { y = Relu(a) z = Relu(b) }";
  const auto shapes = [&](const ImportOptions& options) {
    const Graph graph = import_text(two, 13, options);
    return to_string(graph.shape(graph.inputs[0].tensor)) + to_string(graph.shape(graph.inputs[1].tensor));
  };
  CHECK(shapes({{{"", {1, 3, 4, 5}}}}) == "[1, 3, 4, 5][1, 2]");
  CHECK(shapes({{{"", {7, 9}}, {"a", {2, 3, 4, 5}}}}) == "[2, 3, 4, 5][7, 9]");
  CHECK(shapes({.sample_shapes = {{8, 3, 6, 7}}}) == "[1, 3, 6, 7][1, 2]");
  CHECK_THROWS_WITH(shapes({}),
                    Contains("input 'a'") && Contains("[?, 3, ?, ?]") && Contains("--input-shape"));
  CHECK_THROWS_WITH(shapes({{{"c", {1}}}}), Contains("'c'") && Contains("a, b"));
  CHECK_THROWS_WITH(shapes({{{"a", {3, 4, 5}}}}), Contains("one size for each axis"));
}

TEST_CASE("Shape arithmetic folds, and leaves rules that hold at other sizes") {
  Graph graph = import_text(R"(g (float[N,2,3,4] x) => (float y)
      <int64 zero = {0}, int64[1] axes = {0}, int64[1] rest = {-1}, int64[4] twice = {1, 1, 2, 2}> {
        shape = Shape(x)
        sizes = Mul(shape, twice)
        big = Resize<mode="nearest">(x, , , sizes)
        batch = Gather(shape, zero)
        first = Unsqueeze(batch, axes)
        flat = Concat<axis=0>(first, rest)
        y = Reshape(big, flat) })");
  CHECK(labels(graph) == "Resize Reshape");
  reshape_inputs(graph, std::vector<Shape>{{3, 2, 5, 5}});
  CHECK(graph.shape(graph.outputs[0].tensor) == Shape{3, 200});
}

TEST_CASE("All unsupported operators are listed at once, with the tensors to cut at") {
  const std::string detector = R"(g (float[1,4] x, float[1] limit) => (float kept) {
      boxes = Relu(x)
      scores = Sigmoid(x)
      chosen = NonMaxSuppression(boxes, scores, limit)
      where = NonZero(chosen)
      kept = Gather(boxes, where) })";
  CHECK_THROWS_WITH(import_text(detector), Contains("NonMaxSuppression: node 'chosen'") &&
                                               Contains("NonZero: node 'where'") &&
                                               Contains("--outputs boxes,scores"));
  const Graph cut = import_text(detector, 13, {.outputs = {"scores", "boxes"}});
  CHECK(cut.inputs.size() == 1);
  CHECK(cut.outputs[0].name == "scores");
  CHECK(run_on(cut, {0, 0, 0, 0}) == Floats(4, 0.5F));
  CHECK_THROWS_WITH(import_text(detector, 13, {.outputs = {"score"}}), Contains("no such tensor"));
}

TEST_CASE("An If is followed when its condition is known, and is a place to cut otherwise") {
  const auto model = [](const std::string& measure) {
    return "g (float[2] x) => (float y) <float two = {2.0}> { r = Relu(x) m = " + measure + R"((r)
        real = Cast<to=1>(m)
        c = Equal(real, two)
        y = If(c) <then_branch = a () => (float t) { t = Neg(r) }, else_branch = b () => (float e) { e = Exp(r) }> })";
  };
  CHECK(run_on(import_text(model("Size")), {1, 3}) == Floats{-1, -3});
  CHECK_THROWS_WITH(import_text(model("ReduceSum")),
                    Contains("(If): the condition") && Contains("--outputs r"));
}

TEST_CASE("An attribute or a value that is not supported is refused by name") {
  const auto with = [](const std::string& node) {
    return import_text("g (float[1,1,2,2] x) => (float y) <float[4] s = {1.0, 1.0, 2.0, 2.0}> { " + node +
                       " }");
  };
  CHECK_THROWS_WITH(with(R"(y = Resize<mode="area">(x, , s))"), Contains("node 'y' (Resize): mode='area'"));
  CHECK_THROWS_WITH(with(R"(y = Resize<keep_aspect_ratio_policy="not_larger">(x, , s))"),
                    Contains("'not_larger'"));
  CHECK_THROWS_WITH(with("y = Relu<leak=0.5>(x)"), Contains("'leak'"));
  CHECK_THROWS_WITH(with("y = Softmax<axis=0.5>(x)"), Contains("'axis' has the wrong type"));
  CHECK_THROWS_WITH(with("y = MaxPool<kernel_shape=[2,2], strides=[0,1]>(x)"), Contains("strides=[0, 1]"));
  CHECK_THROWS_WITH(with("p, y = MaxPool<kernel_shape=[2,2]>(x)"), Contains("its result 'y'"));
  CHECK_THROWS_WITH(with("y = ConvTranspose(x, x)"), Contains("must be a constant"));
  CHECK_THROWS_WITH(with("y = Add(x)"), Contains("input 1 is missing"));
  CHECK_THROWS_WITH(with("y = Add(x, nothing)"), Contains("'nothing'"));
  CHECK_THROWS_WITH(with("y = Add(x, z) z = Relu(y)"), Contains("cycle"));
}

TEST_CASE("Each opset has its own meaning") {
  const std::string softmax = "g (float[1,2,2] x) => (float y) { y = Softmax(x) }";
  CHECK(run_on(import_text(softmax, 11), Floats(4)) == Floats(4, 0.25F));
  CHECK(run_on(import_text(softmax, 13), Floats(4)) == Floats(4, 0.5F));

  const auto doubled = [](const std::string& node, int opset) {
    const std::string ports = "g (float[1,1,1,2] x) => (float y) <float[4] s = {1.0, 1.0, 1.0, 2.0}> ";
    return run_on(import_text(ports + "{ y = " + node + " }", opset), {0, 4});
  };
  CHECK(doubled(R"(Upsample<mode="linear", scales=[1.0, 1.0, 1.0, 2.0]>(x))", 7) == Floats{0, 2, 4, 4});
  CHECK(doubled(R"(Resize<mode="linear">(x, s))", 10) == Floats{0, 2, 4, 4});
  CHECK(doubled(R"(Resize<mode="linear">(x, , s))", 13) == Floats{0, 1, 3, 4});

  onnx::ModelProto repeated = parsed(softmax, 13);
  repeated.add_opset_import()->set_version(11);
  CHECK(run_on(imported(repeated), Floats(4)) == Floats(4, 0.5F));
}

TEST_CASE("Operators that are newer than the installed test cases give worked answers") {
  const auto run = [](const std::string& node, const Floats& expected) {
    const std::string ports =
        "g (float[1,1,2,2] x) => (float y) <float[1] two = {2.0}, float[1] one = {1.0}, bool[2] mask = {0, "
        "1}> ";
    INFO(node);
    CHECK_THAT(run_on(import_text(ports + "{ y = " + node + " }", 29), {1, -1, 2, 2}),
               Catch::Approx(expected).margin(1e-5));
  };
  run("RMSNormalization<epsilon=0.0>(x, two)", {2, -2, 2, 2});
  run("GroupNormalization<num_groups=1, epsilon=0.0>(x, two, one)", {1, -2.265986F, 2.632993F, 2.632993F});
  run("Swish<alpha=0.5>(x)", {0.622459F, -0.377541F, 1.462117F, 1.462117F});
  run("Gelu(x)", {0.841345F, -0.158655F, 1.9545F, 1.9545F});
  run("Attention<scale=0.5>(x, x, x)", {1.268941F, -0.193176F, 1.982014F, 1.946041F});
  run("Attention(x, x, x, mask)", {2, 2, 2, 2});
}

TEST_CASE("Unsorted nodes, and weights that are listed as inputs, are read") {
  onnx::ModelProto model = parsed(
      "g (float[2] x, float[2] w) => (float y) <float[2] w = {2.0, -3.0}> { y = Neg(m) m = Mul(x, w) }");
  const Graph graph = imported(model);
  CHECK(graph.inputs.size() == 1);
  CHECK(run_on(graph, {1, 1}) == Floats{-2, 3});
}

TEST_CASE("Half-precision weights and ports become F32") {
  onnx::ModelProto model = parsed(kScaled);
  model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->set_elem_type(
      onnx::TensorProto::FLOAT16);
  onnx::TensorProto& tensor = emptied_weight(model);
  tensor.set_data_type(onnx::TensorProto::FLOAT16);
  tensor.add_int32_data(0xC100);  // -2.5
  tensor.add_int32_data(0x0001);  // the smallest subnormal
  CHECK(run_on(imported(model), {1, 1}) == Floats{-2.5F, 0x1p-24F});
}

TEST_CASE("External data is read only from inside the model's folder") {
  const ScratchFolder folder;
  const Floats stored = {9, 5, 7};
  write_file(folder / "model/data/w.bin", std::as_bytes(std::span(stored)));
  write_file(folder / "other.bin", std::as_bytes(std::span(stored)));
  std::filesystem::create_symlink(folder / "other.bin", folder / "model/link.bin");
  const auto read = [&](const std::string& location, const std::string& offset = "4") {
    write_file(folder / "model/m.onnx", with_external_weight(location, offset));
    return run_on(import_onnx(folder / "model/m.onnx"), {1, 1});
  };
  CHECK(read("data/w.bin") == Floats{5, 7});
  for (const std::string& location :
       {std::string("../other.bin"), std::string("link.bin"), (folder / "other.bin").string()}) {
    CHECK_THROWS_WITH(read(location), Contains("outside the model's folder"));
  }
  CHECK_THROWS_WITH(read("data/w.bin", "8"), Contains("has only 12"));
  CHECK_THROWS_WITH(read("data/w.bin", "-4"), Contains("not a count"));
  CHECK_THROWS_WITH(read("gone.bin"), Contains("gone.bin"));
}

TEST_CASE("Local functions are written out, with default attributes and overloads") {
  constexpr int kNodeOverload = 8;
  constexpr int kFunctionDefaults = 11;
  constexpr int kFunctionOverload = 13;
  const std::string header = R"(<domain: "local", opset_import: ["" : 13, "local" : 1]>)";
  onnx::ModelProto model = parsed(
      "g (float[1] x) => (float y) { a = local.F<slope=0.5>(x) b = local.F(a) y = local.F(b) }" + header +
      "F <slope> (p) => (q) { t = LeakyRelu<alpha: float = @slope>(p) q = Identity(t) }" + header +
      "F (p) => (q) { t = Neg(p) q = local.Same(t) }" + header + "Same (p) => (p) { unused = Neg(p) }");
  onnx::AttributeProto usual;
  usual.set_name("slope");
  usual.set_type(onnx::AttributeProto::FLOAT);
  usual.set_f(0.25F);
  model.mutable_functions(0)->mutable_unknown_fields()->AddLengthDelimited(kFunctionDefaults,
                                                                           usual.SerializeAsString());
  model.mutable_functions(1)->mutable_unknown_fields()->AddLengthDelimited(kFunctionOverload, "negating");
  model.mutable_graph()->mutable_node(2)->mutable_unknown_fields()->AddLengthDelimited(kNodeOverload,
                                                                                       "negating");
  CHECK(run_on(imported(model), {-8}) == Floats{1});

  CHECK_THROWS_WITH(import_text("g (float[1] x) => (float y) { y = local.F(x) }" + header +
                                "F (p) => (q) { q = local.F(p) }"),
                    Contains("calls itself"));
}

TEST_CASE("Empty, foreign, cut-off and short-weighted files are refused by name") {
  CHECK_THROWS_WITH(import_bytes(""), Contains("model.onnx") && Contains("empty"));
  CHECK_THROWS_WITH(import_bytes("<html>Not found</html>"), Contains("not an ONNX model"));
  CHECK_THROWS_WITH(import_bytes("version https://git-lfs.github.com/spec/v1\n"), Contains("git lfs pull"));
  const std::string whole = onnx_bytes(kScaled);
  for (size_t length = 1; length < whole.find("com.microsoft") - 6; ++length) {
    CHECK_THROWS_AS(import_bytes(whole.substr(0, length)), Refusal);
  }
  onnx::ModelProto model = parsed(kScaled);
  emptied_weight(model).set_raw_data("abc");
  CHECK_THROWS_WITH(imported(model), Contains("the tensor 'w': it holds 3 bytes"));
}

TEST_CASE("Results keep the names that they have in the source") {
  const Graph graph = import_text(R"(g (float[1,1,1,1] x) => (float y) <float[1,1,1,1] w = {2.0}> {
      c = Conv(x, w) r = Relu(c) y = Exp(r) })");
  CHECK(graph.nodes[0].name == "c");
  CHECK(graph.tensors[graph.nodes[0].output].origin.name == "r");
}

}  // namespace qport::test
