#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "evaluation/preprocess.h"
#include "report/comparison.h"
#include "report/views/figures.h"
#include "support/messages.h"

namespace qport {

Preprocessing Request::preprocessing_over(const Preprocessing& remembered) const {
  if (!imagenet_preset) return overlay(preprocessing, remembered);
  const Preprocessing preset = qport::imagenet_preset(preprocessing.color.value_or(ColorOrder::Rgb));
  return overlay(overlay(preprocessing, preset), remembered);
}

Outcome convert_command(const Request& request) {
  check_output_file(request.output, request.model);
  const std::string_view target = target_for_ending(request.output).value_or(kNativeTarget);
  require(!request.io_layout || target == kNativeTarget,
          "--io-layout is for the native target; an export keeps the source's layout");
  Graph graph = open_model(request.model, request.import).graph;
  graph.preprocessing = request.preprocessing_over(graph.preprocessing);
  if (graph.preprocessing != Preprocessing{} && graph.inputs.size() == 1) {
    resolve_preprocessing(graph.preprocessing, graph.shape(graph.inputs.front().tensor));  // refuses a misfit
  }
  if (request.io_layout) set_io_layout(graph, *request.io_layout);
  const ExportResult written = export_for_target(graph, target, {.isa = request.isa}, request.output);

  const std::string precision = describe_precision(graph);
  return {text("Wrote {}: {}, {} nodes, {}\n{}", request.output.string(), precision, graph.nodes.size(),
               size_text(written.bytes), export_text(written)),
          Json::object({{"output", request.output.string()},
                        {"bytes", written.bytes},
                        {"precision", precision},
                        {"nodes", graph.nodes.size()}})};
}

}  // namespace qport
