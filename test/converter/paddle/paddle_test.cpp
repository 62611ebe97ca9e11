// The expected outputs are Paddle's own; make_fixtures.py tells how they were made.
#include <algorithm>
#include <catch2/catch.hpp>
#include <sstream>

#include "converter/converter.h"
#include "runtime/session.h"
#include "test/common/helpers.h"

namespace qport {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

Path fixture(const Path& name) { return test::source_path("test/converter/paddle/fixtures") / name; }

std::vector<Array> run(const Graph& graph) {
  const Array input = Array::copy_of({.shape = {1, 4, 6, 7}}, read_file(fixture("input.f32")).bytes);
  return Session(graph, {.isa = "reference"}).run({&input, 1});
}

struct Expected {
  std::string label;
  Array values;
};

std::vector<Expected> read_expected(const Path& folder) {
  const FileContent values = read_file(folder / "expected.f32");
  std::span<const std::byte> rest = values.bytes;
  std::istringstream lines{std::string(read_file(folder / "expected.txt").text())};
  std::vector<Expected> outputs;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string label;
    words >> label;
    TensorType type;
    for (int64_t size = 0; words >> size;) type.shape.push_back(size);
    outputs.push_back({label, Array::copy_of(type, rest.first(type.bytes()))});
    rest = rest.subspan(type.bytes());
  }
  return outputs;
}

void check_outputs(const Graph& graph, const Path& folder, double decibels = 100) {
  const std::vector<Expected> expected = read_expected(folder);
  const std::vector<Array> actual = run(graph);
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    INFO(folder.string() << ": " << expected[i].label << ", of shape " << to_string(actual[i].shape()));
    CHECK(test::sqnr(expected[i].values, actual[i]) > decibels);
  }
}

// A copy of a fixture that a test may change.
class Copy : public test::ScratchFolder {
 public:
  explicit Copy(const Path& name) { fs::copy(fixture(name), path()); }

  void replace(const Path& file, std::string_view from, std::string_view to) const {
    std::string content(read_file(*this / file).text());
    for (size_t at = content.find(from); at != std::string::npos; at = content.find(from, at + to.size())) {
      content.replace(at, from.size(), to);
    }
    write_file(*this / file, content);
  }

  void halve(const Path& file) const { fs::resize_file(*this / file, fs::file_size(*this / file) / 2); }
};

TEST_CASE("Paddle operators give Paddle's results in both file forms", "[paddle]") {
  const Path form = GENERATE("legacy", "json");
  const Path folder = fixture(
      form / GENERATE("layers", "spatial", "arithmetic", "shapes", "detection", "recurrent", "picking"));
  check_outputs(import_paddle(folder), folder);
}

TEST_CASE("A Paddle 1 model with a file for each weight gives Paddle's results", "[paddle]") {
  const Path folder = fixture("legacy/old_operators");
  check_outputs(import_paddle(folder), folder);
}

TEST_CASE("PaddleSlim models keep their scales and run in integer", "[paddle]") {
  const Path style = GENERATE("slim_fused", "slim_split_per_channel", "slim_split_per_tensor", "slim_linear");
  const Path folder = fixture("legacy" / style);
  const Graph graph = import_paddle(folder);
  // Paddle adds biases in float, and qport rounds them, which moves an occasional code by one.
  check_outputs(graph, folder, 40);
  const auto is_integer_layer = [&](const Node& node) {
    return is_layer(node.op) && graph.type(node.inputs[kSource]).dtype == DataType::QS8 &&
           graph.type(node.inputs[kFilter]).dtype == DataType::QS8;
  };
  CHECK(std::ranges::count_if(graph.nodes, is_integer_layer) == 3);
}

TEST_CASE("The demo model is the same in Paddle and ONNX form", "[paddle]") {
  const Array image = test::Random().floats({1, 1, 28, 28}, 0, 1);
  Session paddle(import_paddle(test::source_path("data/fashion/paddle")));
  Session onnx(import_onnx(test::source_path("data/fashion/model.onnx")));
  CHECK(test::sqnr(onnx.run({&image, 1}), paddle.run({&image, 1})) > 100);
  CHECK(paddle.graph().nodes.size() == onnx.graph().nodes.size());
}

TEST_CASE("A Paddle model is found by its folder, either file or their prefix", "[paddle]") {
  const Path name = GENERATE("legacy/layers/", "legacy/layers/inference.pdmodel", "legacy/layers/inference",
                             "legacy/layers/inference.pdiparams", "json/layers/inference.json",
                             "json/layers/inference.pdiparams", "legacy/old_operators/__model__");
  CHECK(looks_like_paddle(fixture(name)));
  check_outputs(import_paddle(fixture(name)), fixture(name).parent_path());
}

TEST_CASE("Paddle models are found as people keep them", "[paddle]") {
  const Copy folder("legacy/layers");
  SECTION("under Paddle 1's names") {
    const Path parameters = GENERATE("__params__", "params");
    fs::rename(folder / "inference.pdmodel", folder / "__model__");
    fs::rename(folder / "inference.pdiparams", folder / parameters);
    check_outputs(import_paddle(folder / parameters), folder.path());
  }
  SECTION("among settings and macOS's hidden twins") {
    write_file(folder / "config.json", "{}");
    write_file(folder / "._inference.pdmodel", "resource fork");
  }
  check_outputs(import_paddle(folder.path()), folder.path());
}

TEST_CASE("Other files do not look like Paddle models", "[paddle]") {
  const test::ScratchFolder folder;
  write_file(folder / "model.json", "{}");
  CHECK_FALSE(looks_like_paddle(folder.path()));
  CHECK_FALSE(looks_like_paddle(test::source_path("data/fashion/model.onnx")));
}

TEST_CASE("A Paddle detector converts up to the tensors that its refusal suggests", "[paddle]") {
  const Path folder = fixture(Path(GENERATE("legacy", "json")) / "ends_in_nms");
  std::string message;
  try {
    import_paddle(folder);
  } catch (const Refusal& refusal) {
    message = refusal.what();
  }
  const std::string flag = "--outputs ";
  REQUIRE_THAT(message, Contains("matrix_nms") && Contains(flag));
  ImportOptions options;
  std::istringstream names(message.substr(message.rfind(flag) + flag.size()));
  for (std::string name; std::getline(names, name, ',');) options.outputs.push_back(name);

  const std::vector<Array> outputs = run(import_paddle(folder, options));
  REQUIRE(outputs.size() == 2);
  CHECK(outputs[0].shape() == Shape{1, 42, 4});
  CHECK(outputs[1].shape() == Shape{1, 4, 42});
}

TEST_CASE("Damaged and incomplete Paddle models are refused with the cause", "[paddle]") {
  const Copy folder("legacy/layers");
  std::string cause;
  SECTION("a cut-off graph") {
    folder.halve("inference.pdmodel");
    cause = "inference.pdmodel: this is not a Paddle graph";
  }
  SECTION("cut-off weights") {
    folder.halve("inference.pdiparams");
    cause = "cut off";
  }
  SECTION("no weights") {
    fs::remove(folder / "inference.pdiparams");
    cause = "its weights are missing";
  }
  SECTION("another model's weights") {
    write_file(folder / "inference.pdiparams",
               read_file(fixture("legacy/detection/inference.pdiparams")).bytes);
    cause = "different models";
  }
  SECTION("two models") {
    fs::copy(folder / "inference.pdmodel", folder / "second.pdmodel");
    cause = "several models (inference.pdmodel, second.pdmodel)";
  }
  SECTION("an unknown attribute value") {
    folder.replace("inference.pdmodel", "VALID", "VAGUE");
    cause = "the padding algorithm 'VAGUE'";
  }
  CHECK_THROWS_WITH(import_paddle(folder.path()), Contains(cause));
}

TEST_CASE("Damaged Paddle 3 models are refused with the cause", "[paddle]") {
  const Copy folder("json/layers");
  SECTION("a cut-off graph") {
    folder.halve("inference.json");
    CHECK_THROWS_WITH(import_paddle(folder.path()), Contains("cut off"));
  }
  SECTION("a weight that names a file outside the folder") {
    fs::remove(folder / "inference.pdiparams");
    folder.replace("inference.json", "create_parameter_", "../");
    CHECK_THROWS_WITH(import_paddle(folder.path()), Contains("outside the model's folder"));
  }
  SECTION("a training checkpoint") {
    CHECK_THROWS_WITH(import_paddle(folder / "best.pdparams"), Contains("paddle.jit.save"));
  }
}

}  // namespace
}  // namespace qport
