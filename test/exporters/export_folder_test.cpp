// What an export remembers, what it refuses, and how HiAI's files are read.
#include <catch2/catch.hpp>

#include "exporters/hiai/om_file.h"
#include "runtime/reference/reference.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

using Catch::Contains;

Graph classifier() {
  return make_model([](Net& net) {
    return std::vector{net.dense(net.reshape(net.conv(net.x, 2), {1, -1}), 5)};
  });
}

TEST_CASE("an export remembers its ports and preprocessing", "[targets]") {
  Graph graph = classifier();
  graph.preprocessing = {ImageFit::Letterbox, ColorOrder::Bgr, Interpolation::Bicubic, {},
                         {0.1F, 2, 3, 4},     {57.3F}};
  const ScratchFolder scratch;
  export_for_target(graph, "nnapi", {}, scratch / "nnapi");
  export_for_target(graph, "hiai", {}, scratch / "hiai");
  std::filesystem::copy(scratch / "hiai/model.om", scratch / "alone.om");
  CHECK_THROWS_WITH(format_of(scratch.path()), Contains("no export"));

  for (const char* name : {"nnapi", "hiai", "alone.om"}) {
    CHECK_FALSE(format_of(scratch / name).is_source);
    const Graph read = open_model(scratch / name).graph;
    CHECK(read.preprocessing == graph.preprocessing);
    CHECK(read.inputs[0].name == "image");
    CHECK(read.outputs[0].name == "result0");
    CHECK(read.shape(read.outputs[0].tensor) == Shape{1, 5});
  }
}

TEST_CASE("all the nodes that a target lacks are named at once, and nothing is written", "[targets]") {
  Graph graph = make_model([](Net& net) {
    net.set_name("hollow");
    const TensorId hollow = net.slice(net.x, 2, 3, 3);
    net.set_name("nothing");
    return std::vector{hollow, net.slice(net.x, 1, 2, 2)};
  });
  const ScratchFolder scratch;
  const Destination destination = GENERATE(from_range(kDestinations));
  CHECK_THROWS_WITH(
      export_for_target(graph, destination.target, {destination.api_level}, scratch / "out"),
      Contains("'hollow'") && Contains("'nothing") && Contains("empty") && Contains("--outputs"));
  CHECK_THROWS_WITH(lower_for_target(graph, destination.rules()),
                    Contains("'hollow'") && Contains("'nothing"));
  CHECK(std::filesystem::is_empty(scratch.path()));
}

TEST_CASE("an export replaces an earlier one, but not a user's own files", "[targets]") {
  const ScratchFolder scratch;
  write_file(scratch / "app/main.c", "mine");
  {
    const OutputGuard guard(Overwrite::OwnFiles);
    export_for_target(classifier(), "hiai", {}, scratch / "out");
    export_for_target(classifier(), "nnapi", {}, scratch / "out");
    CHECK_THROWS_WITH(export_for_target(classifier(), "nnapi", {}, scratch / "app"), Contains("main.c"));
  }
  CHECK(open_model(scratch / "out").graph.target == "nnapi");
  CHECK(content_of(scratch / "app/main.c") == "mine");
}

TEST_CASE("unknown targets and API levels are refused", "[targets]") {
  CHECK_THROWS_WITH(target_rules("coreml"), Contains("nnapi, hiai"));
  CHECK_THROWS_WITH(target_rules("nnapi", 28), Contains("28") && Contains("29"));
  CHECK_THROWS_WITH(target_rules("hiai", 30), Contains("--api-level"));
  CHECK(target_rules("nnapi").activation_types[0] == DataType::QS8);
}

TEST_CASE("a damaged export is refused by file", "[targets]") {
  const auto [target, file] = GENERATE(table<std::string, std::string>(
      {{"nnapi", "weights.bin"}, {"nnapi", "model.json"}, {"nnapi", "export.json"}, {"hiai", "model.om"}}));
  const ScratchFolder scratch;
  export_for_target(classifier(), target, {}, scratch / "out");
  const std::string content = content_of(scratch / "out" / file);
  for (const size_t length : {size_t{0}, size_t{100}, content.size() - 3}) {
    write_file(scratch / "out" / file, content.substr(0, length));
    CHECK_THROWS_WITH(open_model(scratch / "out").graph, Contains(file));
  }
}

std::vector<std::string> hiai_types(int64_t channels, int64_t outputs, Size2 dilations) {
  const ConvBias conv = {{.dilations = dilations, .pad_rule = PadRule::SameUpper}, channels};
  const Graph graph = make_model([&](Net& net) { return std::vector{net.conv(net.x, outputs, 3, conv)}; },
                                 {1, channels, 6, 6});
  const ScratchFolder scratch;
  export_for_target(graph, "hiai", {}, scratch / "out");
  std::vector<std::string> types;
  for (const hiai::Op& op : hiai::parse_om(content_of(scratch / "out/model.om")).ops) {
    if (op.type == "ConvolutionDepthwise")
      CHECK(std::get<std::string>(op.attributes.at("pad_mode")) == "VALID");
    if (op.type != hiai::kConst && op.type != hiai::kData) types.push_back(op.type);
  }
  return types;
}

TEST_CASE("HiAI gets each depthwise layer in a form that all its rules allow", "[targets]") {
  using Types = std::vector<std::string>;
  CHECK(hiai_types(5, 10, {}) == Types{"Convolution"});
  CHECK(hiai_types(4, 4, {}) == Types{"Pad", "ConvolutionDepthwise"});
  CHECK(hiai_types(8, 8, {2, 2}) == Types{"Pad", "ConvolutionDepthwise"});
  CHECK(hiai_types(2, 6, {}) == Types{"Pad", "ConcatD", "ShuffleChannel", "ConvolutionDepthwise"});
}

// A model of one op, whose inputs are a Data op and constants.
Graph read_single_op(const Shape& input, const std::vector<Array>& constants, hiai::Op op) {
  hiai::Model model = {{{.name = "x", .type = "Data", .declared = {.shape = input}}}};
  for (const Array& value : constants) {
    model.ops.push_back({.name = text("c{}", model.ops.size()), .type = "Const", .value = value});
  }
  for (size_t i = 0; i < model.ops.size(); ++i) op.inputs.emplace_back(hiai::Edge{i});
  model.outputs = {{model.ops.size()}};
  model.ops.push_back(op);
  const ScratchFolder scratch;
  write_file(scratch / "model.om", hiai::serialize_om(model));
  return open_model(scratch / "model.om").graph;
}

TEST_CASE("ConvolutionDepthwise is read with the DDK's filter order", "[targets]") {
  const Graph graph = read_single_op({1, 2, 1, 1}, {Array::floats({4, 1, 1, 1}, {1, 2, 3, 4})},
                                     {"y", "ConvolutionDepthwise"});
  const std::vector inputs = {Array::floats({1, 2, 1, 1}, {1, 10})};
  CHECK(to_floats(reference::run(graph, inputs)[0]) == std::vector<float>{1, 3, 20, 40});
}

TEST_CASE("a quantized HiAI layer rounds and saturates its input as uint8", "[targets]") {
  const auto one = [](DataType dtype, const Shape& shape, int64_t value) {
    return Array::integers({dtype, shape}, std::vector{value});
  };
  const hiai::Attributes attributes = {{"x_quant_type", 1},
                                       {"filter_quant_type", 1},
                                       {"x_quant_scale", 0.5F},
                                       {"x_quant_offset", 10},
                                       {"filter_quant_scales", std::vector{0.25F}}};
  const Graph graph =
      read_single_op({1, 1, 1, 3}, {one(DataType::QS8, {1, 1, 1, 1}, 4), one(DataType::I32, {1}, 8)},
                     {"y", "QuantizedConvolution", {}, attributes});
  const std::vector inputs = {Array::floats({1, 1, 1, 3}, {-100, 1.4F, 1000})};
  CHECK(to_floats(reference::run(graph, inputs)[0]) == std::vector{-5 + 1.0F, 1.5F + 1, 122.5F + 1});
}

TEST_CASE("HiAI ops that qport cannot run faithfully are refused by name", "[targets]") {
  const Shape input = {1, 1, 4, 4};
  const hiai::Attributes padded = {{"pad_mode", "VALID"}, {"pads", Shape{1, 1, 1, 1}}};
  CHECK_THROWS_WITH(read_single_op(input, {}, {"odd", "LSTM"}), Contains("'odd' (LSTM)"));
  CHECK_THROWS_WITH(read_single_op(input, {}, {"odd", "Activation", {}, {{"mode", 10}}}),
                    Contains("mode 10"));
  CHECK_THROWS_WITH(
      read_single_op(input, {Array::floats({1, 1, 1, 1}, {1})}, {"odd", "ConvolutionDepthwise", {}, padded}),
      Contains("pad_mode"));
}

}  // namespace
}  // namespace qport::test
