// Export folders that qport 0.1.0 wrote, less their generated sources, with what that release computed from
// them. The model is a convolution, a depthwise layer with a residual, a pool and a classifier, in int8.
#include <algorithm>
#include <catch2/catch.hpp>

#include "evaluation/samples/npy.h"
#include "runtime/session.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

TEST_CASE("an export folder of the first release opens whole", "[targets]") {
  const std::string target = GENERATE("nnapi", "hiai");
  const Path folder = source_path("test/exporters/released");
  const Graph graph = open_model(folder / target).graph;

  CHECK(graph.target == target);
  CHECK(has_quantized_tensors(graph));
  CHECK(graph.preprocessing.fit == ImageFit::Letterbox);
  CHECK(graph.preprocessing.color == ColorOrder::Bgr);
  CHECK(graph.preprocessing.mean == std::vector{127.5F});
  CHECK(graph.inputs.at(0).name == "image");
  CHECK(graph.outputs.at(0).name == "scores");
  CHECK(graph.outputs.at(1).name == "map");
  for (const std::string origin : {"features", "sum", "map", "scores"}) {
    INFO(origin);
    CHECK(std::ranges::any_of(graph.tensors,
                              [&](const Tensor& tensor) { return tensor.origin.name == origin; }));
  }

  const auto stored = [&](const Path& name) { return NpyFile::open(folder / name).read_all(); };
  const std::vector expected = {stored(target + "-expected/output_0.npy"),
                                stored(target + "-expected/output_1.npy")};
  CHECK(sqnr(expected, Session(graph).run(std::vector{stored("input.npy")})) > 120);
}

}  // namespace
}  // namespace qport::test
