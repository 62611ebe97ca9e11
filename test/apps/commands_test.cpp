#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "evaluation/samples/npy.h"
#include "ir/file/qpm.h"
#include "test/apps/program.h"
#include "test/evaluation/fixtures.h"

namespace qport {
namespace {

using Catch::Contains;
using nlohmann::json;
using test::Workplace;

json json_of(const Workplace& work, const std::string& command) {
  return json::parse(work.succeed(command + " --json"));
}

void save_model(const Path& path, const Shape& input, const Operator& op) {
  Graph graph;
  Builder build(graph);
  build.output("y\xFF", build.add(op, {build.input("x", {.shape = input})}));
  save_qpm(graph, path);
}

void save_colour_convolution(const Path& path) {
  Graph graph;
  Builder build(graph);
  const Array identity = Array::floats({3, 3, 1, 1}, {1, 0, 0, 0, 1, 0, 0, 0, 1});
  build.output("y", build.layer(ConvBias{}, build.input("x", {.shape = {1, 3, 2, 2}}), identity));
  save_qpm(graph, path);
}

TEST_CASE("the main job runs under a path with Chinese characters and a space") {
  const Workplace work;
  work.succeed("mkdir '模型 测试' && cp -RL demo/model.onnx demo/calib '模型 测试'");
  const json quantized = json_of(work,
                                 "cd '模型 测试' && qport quantize \"$PWD/model.onnx\" --calib "
                                 "\"$PWD/calib\" --std 255 --fast -o \"$PWD/m.qpm\"");
  CHECK(quantized["precision"] == "int8");
  CHECK(quantized["preprocessing"]["color"] == "gray");

  // No image flags: the source model borrows them from the .qpm.
  const json compared = json_of(work,
                                "qport compare demo/model.onnx '模型 测试/m.qpm' --data demo/calib --report "
                                "'模型 测试/r.html' --min-sqnr 20");
  const json& model = compared["models"][0];
  CHECK(compared["reference"]["top1"]["percent"] > 85);
  CHECK(model["agreement"]["percent"] > 95);
  CHECK(model["bytes"] < compared["reference"]["bytes"].get<int>() / 2);
  CHECK(model["layers"].size() >= 8);
  CHECK_THAT(work.text_of("模型 测试/r.html"), Contains(model["verdict"].get<std::string>()));

  const test::Finished gate =
      work.run("qport compare demo/model.onnx '模型 测试/m.qpm' --data demo/calib/1-trouser --min-sqnr 90");
  CHECK(gate.status == 3);
  CHECK_THAT(gate.errors, Contains("misses --min-sqnr 90"));

  CHECK(json_of(work,
                "qport export '模型 测试/m.qpm' --target onnx -o '模型 测试/m.onnx'")["read_back_sqnr_db"] >
        30);
}

TEST_CASE("exports are compared side by side, with the preprocessing that they were calibrated with") {
  const Workplace work;
  save_colour_convolution(work / "f.qpm");
  for (const int level : {10, 140, 250})
    test::write_plain_picture(work / text("pictures/{}.png", level), level, 90, 20);
  for (const std::string target : {"nnapi", "hiai"}) {
    work.succeed(
        text("qport quantize f.qpm --calib pictures --mean 9 --target {0} -o q.qpm && qport export q.qpm "
             "--target {0} -o {0}",
             target));
  }
  const json compared = json_of(work, "qport compare f.qpm nnapi hiai/ --data pictures --min-sqnr 35");
  CHECK(compared["reference"]["preprocessing"]["mean"] == json({9}));
  CHECK(compared["models"][0]["target"] == "nnapi");
  CHECK(compared["models"][1]["name"] == "hiai");
}

TEST_CASE("preprocessing that differs from the calibration's is reported") {
  const Workplace work;
  save_colour_convolution(work / "f.qpm");
  for (const int red : {200, 255}) test::write_plain_picture(work / text("red/{}.png", 255 - red), red);
  work.succeed("qport quantize f.qpm --calib red --mean 10,20,30 --std 255 -o q.qpm");
  CHECK(json_of(work, "qport compare f.qpm q.qpm --data red")["findings"].empty());
  const json finding =
      json_of(work, "qport compare f.qpm q.qpm --data red --color bgr --mean 0 --std 1")["findings"].at(0);
  CHECK(finding["cause"] == "preprocessing_mismatch");
  CHECK_THAT(finding["message"].get<std::string>(), Contains("--color rgb --mean 10,20,30 --std 255"));
}

TEST_CASE("the flags that a report suggests cure the layer that it blames") {
  const Workplace work;
  Graph graph;
  Builder build(graph);
  TensorId x = build.input("x", {.shape = {1, 2, 8, 8}});
  const auto add_layer = [&](const std::string& name, const std::vector<float>& filter) {
    build.set_name(name);
    x = build.layer(ConvBias{}, x, Array::floats({2, 2, 1, 1}, filter));
    graph.tensors[x].origin.name = name;
  };
  add_layer("stem", {1, 0.5F, -0.5F, 1});
  // The next layer takes the difference of two nearly equal channels, so it sees little but their rounding.
  add_layer("it's [twins]*", {1, 0, 1, 0.01F});
  add_layer("difference", {-100, 100, 1, 0});
  add_layer("neck", {1, 0.5F, -0.5F, 1});
  add_layer("head", {1, 0.5F, -0.5F, 1});
  build.output("y", x);
  save_qpm(graph, work / "f.qpm");
  write_npy(work / "x.npy", test::Random().floats({40, 2, 8, 8}));

  const std::string target = GENERATE("native", "nnapi", "hiai");
  const auto compared_after = [&](const std::string& flags) {
    work.succeed(
        text("qport quantize f.qpm --calib x.npy --target {} --keep-poor -o q.qpm {}", target, flags));
    if (target != "native") work.succeed(text("qport export q.qpm --target {} -o folder", target));
    return json_of(work,
                   text("qport compare f.qpm {} --data x.npy", target == "native" ? "q.qpm" : "folder"));
  };
  const json finding = compared_after("")["findings"].at(0);
  INFO(target << finding);
  REQUIRE(finding["cause"] == "sensitive_layer");
  CHECK(compared_after(finding["flags"])["models"][0]["outputs"][0]["sqnr_db"] > 30);
}

TEST_CASE("a quantized model takes another size, and its export does not") {
  const Workplace work;
  work.succeed("qport quantize demo/model.onnx --calib demo/calib --std 255 --fast -o m.qpm");
  work.succeed(
      "qport compare demo/model.onnx m.qpm --input-shape 1,1,32,36 --data demo/calib/1-trouser --min-sqnr "
      "20");
  work.succeed("qport export demo/model.onnx --target nnapi -o android");
  const test::Finished refused = work.run("qport inspect android --input-shape 1,1,32,36");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.errors, Contains("sizes built in"));
}

TEST_CASE("--outputs keeps some outputs of a converted model, and refuses other names") {
  const Workplace work;
  Graph graph = test::channel_means({1, 3, 2, 2});
  Builder(graph).output("pixels", graph.inputs[0].tensor);
  save_qpm(graph, work / "m.qpm");
  const json outputs = json_of(work, "qport inspect m.qpm --outputs pixels")["outputs"];
  REQUIRE(outputs.size() == 1);
  CHECK(outputs[0]["shape"] == json({1, 3, 2, 2}));
  CHECK_THAT(work.run("qport inspect m.qpm --outputs means,other").errors, Contains("'other'"));
}

TEST_CASE("a limit that cannot be met exits with 3 and keeps the earlier output") {
  const Workplace work;
  write_file(work / "m.qpm", "earlier result");
  const test::Finished finished = work.run(
      "qport quantize demo/model.onnx --calib demo/calib/1-trouser --std 255 --fast --min-sqnr 199 -o m.qpm "
      "--force");
  CHECK(finished.status == 3);
  CHECK(work.text_of("m.qpm") == "earlier result");
}

TEST_CASE("run works piece by piece, and writes integers, scalars and empty tensors") {
  const Workplace work;
  write_npy(work / "x.npy", Array::floats({4, 3}, {1, 9, 2, 7, 0, 3, 4, 5, 6, 0, 8, 1}));
  save_model(work / "top.qpm", {2, 3}, ArgMax{.axis = 1, .keep_dims = false});
  CHECK(json_of(work, "qport run top.qpm --input x=x.npy -o out")["outputs"][0]["name"] == "y\uFFFD");
  CHECK(work.array_of("out/output_0.npy") ==
        Array::integers({.dtype = DataType::I64, .shape = {4}}, std::vector<int64_t>{1, 0, 2, 1}));

  save_model(work / "sum.qpm", {4, 3}, Reduce{ReduceKind::Sum, {0, 1}, false});
  work.succeed("qport run sum.qpm --input x.npy -o out");
  CHECK(work.array_of("out/output_0.npy") == Array::scalar(46));

  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{2, 0}}) {
    save_model(work / "abs.qpm", shape, Unary{{FunctionKind::Abs}});
    write_npy(work / "zeros.npy", Array({.shape = shape}));
    work.succeed("qport run abs.qpm --input zeros.npy -o out");
    CHECK(work.array_of("out/output_0.npy").shape() == shape);
  }
  CHECK_THAT(work.run("qport run top.qpm --input zeros.npy -o out").errors,
             Contains("[2, 0]") && Contains("[2, 3]"));
}

TEST_CASE("run gives one row for each picture, whatever the model's batch") {
  const Workplace work;
  save_qpm(test::channel_means({2, 3, 2, 2}), work / "m.qpm");
  for (const int red : {1, 2, 3}) test::write_plain_picture(work / text("pictures/{}.png", red), red);
  work.succeed("qport run m.qpm --input pictures --std 1 -o out");
  CHECK(work.array_of("out/output_0.npy") == Array::floats({3, 3, 1, 1}, {1, 0, 0, 2, 0, 0, 3, 0, 0}));
}

TEST_CASE("--io-layout changes how run's files are stored, and can be undone") {
  const Workplace work;
  save_model(work / "plain.qpm", {1, 3, 1, 2}, Slice{{1}, {1}, {3}, {1}});
  work.succeed("qport convert plain.qpm --io-layout nchw4 -o blocked.qpm");
  write_npy(work / "x.npy", Array::floats({1, 1, 1, 2, 4}, {1, 2, 3, 0, 4, 5, 6, 0}));
  work.succeed("qport run blocked.qpm --input x.npy -o out");
  CHECK(work.array_of("out/output_0.npy") == Array::floats({1, 1, 1, 2, 4}, {2, 3, 0, 0, 5, 6, 0, 0}));

  test::write_plain_picture(work / "a.png", 1, 2, 3);
  CHECK(json_of(work,
                "qport compare plain.qpm blocked.qpm --data a.png --std 1")["models"][0]["worst_sqnr_db"] ==
        200);
  work.succeed("qport convert blocked.qpm --io-layout NCHW -o back.qpm");
  CHECK(load_qpm(work / "back.qpm").nodes.size() == 1);
}

TEST_CASE("inspect and bench describe the model") {
  const Workplace work;
  save_colour_convolution(work / "m.qpm");
  const json inspected = json_of(work, "qport inspect m.qpm --layers --input-shape x=1x3x4x5");
  CHECK(inspected["outputs"][0]["shape"] == json({1, 3, 4, 5}));
  CHECK(inspected["macs"] == 3 * 3 * 4 * 5);
  CHECK(inspected["layers"][0]["operator"] == "ConvBias");

  const json timed = json_of(work, "qport bench m.qpm --runs 5 --threads 1 --isa reference --layers");
  CHECK(timed["runs"] == 5);
  CHECK(timed["isa"] == "reference");
  CHECK(timed["min_ms"] > 0);
  CHECK(timed["min_ms"] <= timed["median_ms"]);
  CHECK_FALSE(timed["layers"].empty());
}

}  // namespace
}  // namespace qport
