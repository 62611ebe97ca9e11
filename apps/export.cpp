#include <algorithm>

#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "evaluation/metrics.h"
#include "exporters/exporters.h"
#include "report/runner.h"
#include "report/views/figures.h"
#include "support/messages.h"

namespace qport {
namespace {

// ONNX does a layer's arithmetic in float, so some of an integer model's values round the other way, and
// later layers spread that.
double least_sqnr_db(const Graph& graph) {
  constexpr double kFloatDb = 60;
  constexpr double kIntegerDb = 10;
  constexpr double kFourBitDb = 0;
  if (!has_quantized_tensors(graph)) return kFloatDb;
  const auto has_four_bits = [&](const Node& node) { return info(graph.type(node.output).dtype).bits == 4; };
  return std::ranges::any_of(graph.nodes, has_four_bits) ? kFourBitDb : kIntegerDb;
}

double worst_sqnr_db(const Graph& graph, const Graph& copy, const std::string& isa) {
  const std::vector<Array> inputs = arbitrary_inputs(graph);
  const auto run = [&](const Graph& model) {
    Session session(model, {.isa = isa});
    return run_on(session, inputs);
  };
  const std::vector<Array> expected = run(graph);
  const std::vector<Array> actual = run(copy);
  double worst = kIdenticalDb;
  for (size_t output = 0; output < expected.size(); ++output) {
    Deviation deviation;
    deviation.add(expected[output], actual.at(output));
    worst = std::min(worst, deviation.sqnr_db());
  }
  return worst;
}

ExportResult export_onnx(const Graph& graph, const Request& request) {
  require(!request.api_level, "--api-level is for the nnapi target; leave it out for onnx");
  check_output_file(request.output, request.model);
  StagedOutput staged(request.output);
  write_file(staged.path(), serialize_onnx(graph));
  const double sqnr_db = worst_sqnr_db(graph, import_onnx(staged.path()), request.isa);
  require(sqnr_db >= least_sqnr_db(graph),
          "the ONNX form of {} matches it to only {} when read back, so it was not written; this is a fault "
          "in qport",
          request.model.string(), decibel_text(sqnr_db));
  staged.commit();
  return {{request.output.filename()}, sqnr_db};
}

}  // namespace

Outcome export_command(const Request& request) {
  const Graph graph = open_model(request.model, request.import).graph;
  require(io_layout(graph).plain(),
          "{} was made with --io-layout, which only the native runtime has; make it again without",
          request.model.string());
  const bool onnx = request.target == "onnx";
  const ExportResult result =
      onnx ? export_onnx(graph, request)
           : export_for_target(graph, request.target, request.api_level, request.output);
  return {text("Wrote {}{}\n  read back and run on this computer, against the model: {}\n",
               request.output.string(), onnx ? "" : ": " + join(result.files),
               decibel_text(result.worst_sqnr_db)),
          Json::object({{"output", request.output.string()},
                        {"target", request.target},
                        {"files", result.files},
                        {"read_back_sqnr_db", result.worst_sqnr_db}})};
}

}  // namespace qport
