#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "apps/onnx_read_back.h"
#include "exporters/exporters.h"
#include "report/views/figures.h"
#include "support/messages.h"

namespace qport {
namespace {

ExportResult export_onnx(const Graph& graph, const Request& request) {
  require(!request.api_level, "--api-level is for the nnapi target; leave it out for onnx");
  check_output_file(request.output, request.model);
  StagedOutput staged(request.output);
  write_file(staged.path(), serialize_onnx(graph));
  const double sqnr_db =
      within(text("a fault in qport: the ONNX form of {} failed its check and was not written",
                  request.model.string()),
             [&] { return check_onnx_read_back(graph, import_onnx(staged.path()), request.isa); });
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
