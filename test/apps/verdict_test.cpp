// What quantize and compare say of ruined models, doubtful samples and doubtful labels.
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "evaluation/samples/npy.h"
#include "ir/builder.h"
#include "ir/file/qpm.h"
#include "test/apps/program.h"

namespace qport {
namespace {

using Catch::Contains;

// x -> y through two layers. With twins, the second takes the difference of two nearly equal channels, so it
// sees little but their rounding.
Graph two_layers(bool twins) {
  Graph graph;
  Builder build(graph);
  TensorId x = build.input("x", {.shape = {1, 2, 8, 8}});
  const auto add_layer = [&](const std::string& name, const std::vector<float>& filter) {
    build.set_name(name);
    x = build.layer(ConvBias{}, x, Array::floats({2, 2, 1, 1}, filter));
    graph.tensors[x].origin.name = name;
  };
  add_layer("first", twins ? std::vector<float>{1, 0, 1, 0.001F} : std::vector<float>{1, 0.5F, -0.5F, 1});
  add_layer("second",
            twins ? std::vector<float>{-1000, 1000, -1000, 1000} : std::vector<float>{1, 0.5F, -0.5F, 1});
  add_layer("third", {1, 0.5F, -0.5F, 1});
  build.output("y", x);
  return graph;
}

// Its scores are its input, with this much more for class 0.
Graph echo_classifier(float favour) {
  Graph graph;
  Builder build(graph);
  const TensorId x = build.input("x", {.shape = {1, 4}});
  build.output("y", build.binary(BinaryKind::Add, x, build.constant(Array::floats({4}, {favour, 0, 0, 0}))));
  return graph;
}

class VerdictPlace : public test::Workplace {
 public:
  // Fifty samples of noise for two_layers(), of which `change` may alter each.
  template <class Change>
  void save_samples(const std::string& name, Change change) const {
    Array samples = test::Random().floats({50, 2, 8, 8});
    const std::span<float> values = samples.mutable_values<float>();
    for (size_t at = 0; at < values.size(); ++at) values[at] = change(at / 128, values[at], values[at % 128]);
    write_npy(*this / name, samples);
  }

  VerdictPlace() {
    save_qpm(two_layers(false), *this / "sound.qpm");
    save_qpm(two_layers(true), *this / "twins.qpm");
    save_samples("x.npy", [](size_t /*sample*/, float value, float /*of_first*/) { return value; });
  }

  // Thirty samples of each class of echo_classifier(), in the folder of that place.
  void save_classes(const std::string& root, const std::vector<std::string>& folders) const {
    for (int64_t label = 0; label < 4; ++label) {
      Array rows = test::Random(label + 1).floats({30, 4}, 0, 0.5F);
      for (int64_t row = 0; row < 30; ++row) rows.mutable_values<float>()[row * 4 + label] = 1;
      write_npy(*this / root / folders[label] / text("{}.npy", label), rows);
    }
  }

  nlohmann::json result_of(const std::string& command) const {
    return nlohmann::json::parse(run(command + " --json").out);
  }
};

TEST_CASE("a poor model is not written, unless it is asked for or widened") {
  const VerdictPlace work;
  const std::string command = "qport quantize twins.qpm --calib x.npy -o q.qpm";
  const test::Finished refused = work.run(command);
  CHECK(refused.status == 3);
  CHECK_FALSE(std::filesystem::exists(work / "q.qpm"));
  CHECK_THAT(refused.errors, Contains("--keep-poor"));
  CHECK_THAT(refused.out, Contains("Likely causes"));

  const nlohmann::json kept = work.result_of(command + " --keep-poor");
  CHECK(kept["grade"] == "poor");
  CHECK_THAT(kept["warnings"].dump(), Contains("poor"));
  CHECK(work.result_of("qport compare twins.qpm q.qpm --data x.npy")["grade"] == "poor");

  CHECK(work.result_of(command + " --min-sqnr 25")["grade"] == "good");
  work.succeed("qport compare twins.qpm q.qpm --data x.npy --min-sqnr 25");
}

TEST_CASE("quantize is judged on samples that it did not calibrate on") {
  const VerdictPlace work;
  // Every fifth sample from the third on is held out, and here lies outside the others' range.
  work.save_samples("wide.npy", [](size_t sample, float value, float /*of_first*/) {
    return sample % 5 == 2 ? 4 * value : value;
  });
  const nlohmann::json result = work.result_of("qport quantize sound.qpm --calib wide.npy -o q.qpm");
  CHECK(result["fitted_samples"] == 40);
  CHECK(result["measured_samples"] == 10);
  CHECK(result["outputs"][0]["sqnr_db"] < 10);
}

TEST_CASE("one unscaled sample is left out of calibration, and does not drown the others in a comparison") {
  const VerdictPlace work;
  work.save_samples("stray.npy", [](size_t sample, float value, float /*of_first*/) {
    return sample == 7 ? 255 * value : value;
  });
  const nlohmann::json result = work.result_of("qport quantize sound.qpm --calib stray.npy -o q.qpm");
  CHECK_THAT(result["warnings"].dump(), Contains("stray.npy[7]"));
  work.succeed("qport compare sound.qpm q.qpm --data x.npy --min-sqnr 35");

  work.save_samples("loud.npy",
                    [](size_t /*sample*/, float value, float /*of_first*/) { return 255 * value; });
  work.succeed("qport quantize sound.qpm --calib loud.npy -o q.qpm");
  CHECK(work.result_of("qport compare sound.qpm q.qpm --data stray.npy")["models"][0]["worst_sqnr_db"] < 3);
}

TEST_CASE("calibration that cannot be right is refused by its cause") {
  const VerdictPlace work;
  work.save_samples("black.npy",
                    [](size_t /*sample*/, float /*value*/, float /*of_first*/) { return -1.0F; });
  work.save_samples("same.npy", [](size_t /*sample*/, float /*value*/, float of_first) { return of_first; });
  work.save_samples("mixed.npy", [](size_t sample, float value, float /*of_first*/) {
    return sample < 20 ? 255 * value : value;
  });
  write_npy(work / "one.npy", test::Random().floats({1, 2, 8, 8}));
  for (const auto& [file, cause] : {std::pair("black", "50 blank"),
                                    {"same", "49 that repeat"},
                                    {"mixed", "two scales"},
                                    {"one", "one sample"}}) {
    const test::Finished finished = work.run(text("qport quantize sound.qpm --calib {}.npy -o q.qpm", file));
    CHECK(finished.status == 1);
    CHECK_THAT(finished.errors, Contains(cause));
    CHECK_FALSE(std::filesystem::exists(work / "q.qpm"));
  }
  work.succeed("qport quantize sound.qpm --calib black.npy --keep-poor -o q.qpm");
}

TEST_CASE("--max-drop is not passed on labels that do not fit, or on too few") {
  const VerdictPlace work;
  save_qpm(echo_classifier(0), work / "a.qpm");
  save_qpm(echo_classifier(0.001F), work / "b.qpm");
  const auto gate = [&](const std::string& data) {
    return work.run("qport compare a.qpm b.qpm --max-drop 1 --data " + data);
  };
  work.save_classes("right", {"ant", "bee", "cat", "dog"});
  CHECK(gate("right").status == 0);

  work.save_classes("swapped", {"ant", "bee", "dog", "cat"});
  work.save_classes("shifted", {"1", "2", "3", "0"});
  work.save_classes("cameras", {"0", "1", "0", "1"});
  for (const char* data : {"swapped", "shifted", "cameras"}) {
    INFO(data);
    CHECK(gate(data).status == 3);
    CHECK_THAT(gate(data).errors, Contains("do not fit"));
  }
  CHECK_THAT(work.run("qport quantize a.qpm --calib swapped --max-drop 1 -o q.qpm").errors,
             Contains("do not fit"));

  write_file(work / "few.csv", "0.npy,0\n");
  CHECK_THAT(gate("right --labels few.csv").errors, Contains("too few to tell"));
}

TEST_CASE("without labels, --max-drop applies to the agreement") {
  const VerdictPlace work;
  save_qpm(echo_classifier(0), work / "a.qpm");
  save_qpm(echo_classifier(2), work / "b.qpm");
  work.save_classes("parts", {"train", "val", "test", "calib"});
  const nlohmann::json model =
      work.result_of("qport compare a.qpm b.qpm --data parts --max-drop 1")["models"][0];
  CHECK(model["task"]["score"].is_null());
  CHECK(model["task"]["agreement"] == 25);
  CHECK_THAT(model["missed_limits"].dump(), Contains("75.00 points"));
  CHECK_THAT(work.run("qport compare sound.qpm sound.qpm --data x.npy --max-drop 1").errors,
             Contains("--task"));
}

TEST_CASE("outputs pair by name") {
  const VerdictPlace work;
  Graph graph = two_layers(false);
  graph.outputs.push_back({"early", graph.nodes.front().output});
  save_qpm(graph, work / "a.qpm");
  std::swap(graph.outputs[0], graph.outputs[1]);
  save_qpm(graph, work / "b.qpm");
  work.succeed("qport compare a.qpm b.qpm --data x.npy --min-sqnr 200");
}

}  // namespace
}  // namespace qport
