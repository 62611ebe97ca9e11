#include <catch2/catch.hpp>

#include "converter/converter.h"
#include "evaluation/running/read_back.h"
#include "exporters/onnx/onnx.h"
#include "formats/formats.h"
#include "ir/file/qpm.h"
#include "test/apps/program.h"

namespace qport {
namespace {

TEST_CASE("an ONNX export with one wrong filter is caught, by the tensor's name") {
  const test::Workplace work;
  const std::string options = GENERATE("", "--activations s16", "--activations u4", "--target nnapi");
  work.succeed("qport quantize demo/model.onnx --calib demo/calib/1-trouser --std 255 --fast -o m.qpm " +
               options);
  const Graph graph = load_qpm(work / "m.qpm");
  const ReadBackOptions by_layer = {.name_of_codes = format_for_target("onnx").target->name_of_codes};
  const auto through_onnx = [&](const Graph& model) {
    write_file(work / "m.onnx", serialize_onnx(model));
    return import_onnx(work / "m.onnx");
  };
  CHECK(check_read_back(graph, through_onnx(graph), by_layer) > 10);

  Graph wrong = graph;
  const Node& layer = *std::ranges::find_if(wrong.nodes, [](const Node& node) { return is_layer(node.op); });
  Array filter = *wrong.constant(layer.inputs[kFilter]);
  for (int8_t& code : filter.mutable_values<int8_t>().first(filter.elements() / 2)) code /= 2;
  wrong.tensors[layer.inputs[kFilter]].value = filter;
  CHECK_THROWS_WITH(check_read_back(graph, through_onnx(wrong), by_layer),
                    Catch::Contains(text("tensor '{}' is off", graph.tensors[layer.output].name)));
}

}  // namespace
}  // namespace qport
