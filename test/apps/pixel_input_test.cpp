#include <catch2/catch.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "evaluation/samples/npy.h"
#include "ir/builder.h"
#include "ir/file/qpm.h"
#include "test/apps/program.h"

namespace qport {
namespace {

using Catch::Contains;

const std::map<std::string, std::string> kFiles = {{"native", "pixels.qpm"},
                                                   {"litert", "out.tflite"},
                                                   {"onnx", "out.onnx"},
                                                   {"nnapi", "out"},
                                                   {"hiai", "out"}};

// A model that gives its input back, so its output shows what preprocessing it did.
void save_mirror(const Path& path) {
  Graph graph;
  Builder build(graph);
  const Array identity = Array::floats({3, 3, 1, 1}, {1, 0, 0, 0, 1, 0, 0, 0, 1});
  build.output("y", build.layer(ConvBias{}, build.input("x", {.shape = {1, 3, 1, 2}}), identity));
  save_qpm(graph, path);
}

TEST_CASE("a model with --pixel-input normalizes RGB bytes itself, on every target") {
  const test::Workplace work;
  save_mirror(work / "m.qpm");
  write_npy(work / "rgb.npy",
            Array::integers({DataType::I32, {1, 1, 2, 3}}, std::vector<int64_t>{10, 20, 30, 255, 0, 128}));
  work.succeed("qport convert m.qpm --pixel-input --color bgr --mean 1,2,3 --std 2,4,8 -o pixels.qpm");
  const std::string target = GENERATE("native", "litert", "onnx", "nnapi", "hiai");
  const std::string& model = kFiles.at(target);
  if (target != "native") work.succeed(text("qport export pixels.qpm --target {} -o {}", target, model));

  CHECK_THAT(work.succeed("qport inspect " + model), Contains("QU8[1, 1, 2, 3]"));
  work.succeed(text("qport run {} --input rgb.npy -o result", model));
  CHECK(test::to_floats(work.array_of("result/output_0.npy")) ==
        std::vector<float>{14.5, 63.5, 4.5, -0.5, 0.875, 31.5});

  // The source is fed normalized BGR planes, and the other model bytes.
  const std::string picture = test::source_path("test/evaluation/fixtures/noise.png").string();
  work.succeed(text("qport compare m.qpm {} --data '{}' --min-sqnr 100", model, picture));
  work.succeed(text("qport run {} --input '{}' -o from_bytes", model, picture));
  work.succeed(
      text("qport run m.qpm --input '{}' --color bgr --mean 1,2,3 --std 2,4,8 -o from_floats", picture));
  CHECK(work.array_of("from_bytes/output_0.npy") == work.array_of("from_floats/output_0.npy"));
}

TEST_CASE("quantize --pixel-input loses nothing to the bytes") {
  const test::Workplace work;
  work.succeed("qport quantize demo/model.onnx --calib demo/calib --std 255 --fast --pixel-input -o m.onnx");
  const auto compared = nlohmann::json::parse(
      work.succeed("qport compare demo/model.onnx m.onnx --data demo/calib --min-sqnr 20 --json"));
  CHECK(compared["reference"]["top1"]["percent"] > 85);
  CHECK(compared["models"][0]["agreement"]["percent"] > 95);
}

TEST_CASE("--pixel-input refuses to guess, or to normalize twice") {
  const test::Workplace work;
  save_mirror(work / "m.qpm");
  CHECK_THAT(work.run("qport convert m.qpm --pixel-input -o pixels.qpm").errors, Contains("--mean"));
  work.succeed("qport convert m.qpm --pixel-input --std 255 -o pixels.qpm");
  CHECK_THAT(work.run("qport convert pixels.qpm --mean 127 -o again.qpm").errors, Contains("built in"));
  work.succeed("qport convert pixels.qpm --pixel-input -o again.qpm");
  CHECK(work.text_of("again.qpm") == work.text_of("pixels.qpm"));
}

}  // namespace
}  // namespace qport
