// Models that other tools quantized: each target takes them with the scales that they have.
#include <algorithm>
#include <catch2/catch.hpp>

#include "runtime/reference/reference.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

using Catch::Contains;

Encoding bytes_from(float low, float high) {
  const float step = (high - low) / 255;
  return {DataType::QU8, {step, {}, {static_cast<int32_t>(std::lround(-low / step))}}};
}

// Unsigned with a zero point off the middle, as TensorFlow's old converter wrote filters.
Array lopsided_filter(const Shape& shape) {
  return Random(3).codes({DataType::QU8, shape, {0.001F, {}, {105}}});
}

Array symmetric_filter(const Shape& shape) {
  return quantize(Random(4).floats(shape, -0.25F, 0.25F), DataType::QS8, {0.002F});
}

struct Shipped {
  Graph graph;
  std::string notes;

  int64_t integer_layers() const {
    return std::ranges::count_if(graph.nodes, [&](const Node& node) {
      return is_layer(node.op) && graph.type(node.inputs[kFilter]).quantized();
    });
  }
};

Shipped shipped_to(const Graph& graph, const Destination& destination) {
  const ScratchFolder scratch;
  const ExportResult result =
      export_for_target(graph, destination.target, {destination.api_level}, scratch / "out");
  return {open_model(scratch / "out").graph, join(result.notes, "\n")};
}

TEST_CASE("a model in another tool's codes keeps its layers and scales on every target", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    TensorId x = net.convert(net.x, bytes_from(-1, 1));
    // The range does the work of a ReLU.
    x = net.layer(Net::same_size({}), x, lopsided_filter({6, 4, 3, 3}), {}, bytes_from(0, 1.5F));
    x = net.add(Pool{PoolKind::Max, {2, 2}, {.strides = {2, 2}}, true}, {x}, bytes_from(0, 1.5F));
    x = net.layer(ConvBias{{.pads = {1, 1, 1, 1}}}, x, symmetric_filter({3, 6, 1, 1}), {},
                  bytes_from(-0.7F, 0.7F));
    return std::vector{net.convert(x, {})};
  });
  for (const Destination& destination : kDestinations) {
    INFO(destination.label());
    const Shipped shipped = shipped_to(graph, destination);
    CHECK(shipped.integer_layers() == 2);
    CHECK(agreement(graph, shipped.graph) > 30);
    CHECK(std::ranges::any_of(shipped.graph.tensors,
                              [](const Tensor& tensor) { return tensor.type.quant.scale == 1.5F / 255; }));
    // NNAPI has filters with a zero point, and HiAI does not.
    if (destination.target == "nnapi") CHECK(shipped.notes.empty());
    if (destination.target == "hiai") CHECK_THAT(shipped.notes, Contains("1 filter(s) were rescaled"));
  }
}

TEST_CASE("a rule for an operator's scale costs a rescale, which is reported", "[targets]") {
  const Operator op = GENERATE(Operator(AdaptivePool{}), Operator(Unary{{FunctionKind::Sigmoid}}));
  const Graph graph = make_model([&](Net& net) {
    const TensorId x = net.convert(net.unary({FunctionKind::Abs}, net.x), bytes_from(0, 1));
    net.set_name("fussy");
    return std::vector{net.convert(net.add(op, {x}, bytes_from(0, 0.8F)), {})};
  });
  const Shipped shipped = shipped_to(graph, GENERATE(kNnapi, kOldNnapi));
  CHECK_THAT(shipped.notes, Contains("1 rescale(s)") && Contains("'fussy'") && !Contains("float"));
  CHECK(agreement(graph, shipped.graph) > 40);
}

TEST_CASE("a layer whose result has no scale runs in float where the target needs one", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    const TensorId x = net.convert(net.x, bytes_from(-1, 1));
    net.set_name("open_ended");
    return std::vector{net.layer(Net::same_size({FunctionKind::HardSwish}), x, symmetric_filter({4, 4, 3, 3}),
                                 {}, Encoding{})};
  });
  const Shipped on_nnapi = shipped_to(graph, kNnapi);
  CHECK_THAT(on_nnapi.notes, Contains("1 layer(s) run in float") && Contains("'open_ended'"));
  CHECK(agreement(graph, on_nnapi.graph) > 100);
  const Shipped on_hiai = shipped_to(graph, kHiai);
  CHECK(on_hiai.integer_layers() == 1);
  CHECK(agreement(graph, on_hiai.graph) > 100);
}

TEST_CASE("quantized ports become float", "[targets]") {
  Graph graph;
  Builder build(graph);
  const Encoding codes = bytes_from(-1, 1);
  const TensorId x = build.input("x", {codes.dtype, kFeatureMap, codes.quant});
  build.output("y", build.layer(ConvBias{}, x, symmetric_filter({2, 4, 1, 1}), {}, codes));
  const std::vector reals = {Random().floats(kFeatureMap)};
  const std::vector expected =
      reference::run(graph, std::vector{quantize(reals[0], codes.dtype, codes.quant)});
  for (const Destination& destination : kDestinations) {
    CHECK(sqnr(expected, reference::run(shipped_to(graph, destination).graph, reals)) > 30);
  }
}

TEST_CASE("activations with a scale for each channel are refused by node", "[targets]") {
  const Graph graph = make_model([](Net& net) {
    net.set_name("stem");
    return std::vector{net.convert(net.convert(net.x, {DataType::QS8, {0.01F, {1, 2, 3, 4}, {}, 1}}), {})};
  });
  const ScratchFolder scratch;
  CHECK_THROWS_WITH(export_for_target(graph, "nnapi", {}, scratch / "out"),
                    Contains("'stem'") && Contains("--target nnapi"));
  CHECK(std::filesystem::is_empty(scratch.path()));
}

}  // namespace
}  // namespace qport::test
