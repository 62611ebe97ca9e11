#include <algorithm>
#include <catch2/catch.hpp>

#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

Node only_node(const Graph& graph, std::string_view name) {
  const auto is_named = [&](const Node& node) { return operator_name(node.op) == name; };
  REQUIRE(std::ranges::count_if(graph.nodes, is_named) == 1);
  return *std::ranges::find_if(graph.nodes, is_named);
}

}  // namespace

TEST_CASE("coordinates and ranked scores stay float, even if a layer reads them too") {
  Net net;
  Builder& build = net.build;
  const TensorId features = net.conv(net.input, 4, Function::relu());
  const TensorId places =
      build.binary(BinaryKind::Add, net.conv(features, 2), build.constant(net.random.floats({1, 1, 8, 8})));
  net.finish(net.conv(places, 4));
  net.finish(net.conv(build.add(GridSample{}, {features, build.transpose(places, {0, 2, 3, 1})}), 4));
  const TensorId scores = build.add(Pool{.kernel = {2, 2}}, {features});
  net.finish(net.conv(scores, 4));
  net.finish(build.add(TopK{3, 2}, {scores}));

  for (const TargetRules& rules : {TargetRules{}, per_tensor_rules()}) {
    const Graph graph = net.quantized({}, rules).graph;
    for (const char* name : {"Binary", "Transpose", "Pool"}) {
      CHECK(graph.type(only_node(graph, name).output).dtype == DataType::F32);
    }
    for (const Node& layer : layers_of(graph)) CHECK(graph.type(layer.inputs[kFilter]).quantized());
  }
}

TEST_CASE("layers after a ranking are not refitted to rows in another order") {
  Net net;
  Builder& build = net.build;
  const TensorId tokens = build.transpose(build.reshape(net.conv(net.input, 8), {8, 64}), {1, 0});
  // The large shift makes the scores' codes coarse, so that many tie.
  const TensorId scores =
      net.conv(net.input, net.weights({1, 4, 1, 1}), Array::floats({1}, {400}), Function::relu());
  const TensorId order = build.add(TopK{0, 64}, {build.reshape(scores, {64})});
  const TensorId sorted =
      build.layer(Dense{Function::relu()}, build.add(Gather{0}, {tokens, order}), net.weights({8, 8}));
  net.finish(build.add(Reduce{ReduceKind::Max, {0}}, {sorted}));  // the order does not matter to this
  CHECK(net.sqnr_of(net.quantized({}, per_tensor_rules()).graph) > 30);
}

TEST_CASE("a recurrent layer's filters become int8, unless it is kept float") {
  Net net;
  Builder& build = net.build;
  const auto weights = [&](Shape shape) {
    return build.constant(net.random.floats(std::move(shape), -0.3F, 0.3F));
  };
  const TensorId sequence = build.reshape(net.conv(net.input, 4), {16, 1, 16});
  build.set_name("lstm");
  net.finish(build.add(Recurrent{}, {sequence, weights({24, 16}), weights({24, 6}), weights({48}),
                                     weights({1, 6}), weights({1, 6})}));

  const Graph graph = net.quantized().graph;
  for (const RecurrentInput operand : {kSequenceFilter, kStateFilter}) {
    CHECK(graph.type(only_node(graph, "Recurrent").inputs[operand]).dtype == DataType::QS8);
  }
  CHECK(net.sqnr_of(graph) > 35);
  const Graph kept = net.quantized({.keep_float = {"lstm"}}).graph;
  CHECK(kept.type(only_node(kept, "Recurrent").inputs[kStateFilter]).dtype == DataType::F32);
}

}  // namespace qport::test
