#include <algorithm>

#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "evaluation/samples/preprocess.h"
#include "report/comparison.h"
#include "report/views/figures.h"
#include "support/messages.h"

namespace qport {

namespace {

void require_input_for_pictures(const Graph& graph) {
  const auto takes_pictures = [&](const Port& port) {
    return image_layout(graph.shape(port.tensor), graph.preprocessing.layout).has_value();
  };
  require(!graph.inputs.empty(), "the model has no input for the image options to apply to");
  const auto input = std::ranges::find_if(graph.inputs, takes_pictures);
  const Port& port = input == graph.inputs.end() ? graph.inputs.front() : *input;
  resolve_preprocessing(graph.preprocessing, graph.shape(port.tensor));  // refuses a misfit
}

}  // namespace

Outcome convert_command(const Request& request) {
  check_output_file(request.output);
  const std::string_view target = target_for_ending(request.output).value_or(kNativeTarget);
  require(!request.io_layout || target == kNativeTarget,
          "--io-layout is for the native target; an export keeps the source's layout");
  require(!request.pixel_input || !request.io_layout,
          "--pixel-input makes the inputs NHWC; leave out --io-layout");
  Graph graph = open_model(request.model, request.import).graph;
  request.record_preprocessing(request.preprocessing_for(graph), graph);
  if (request.has_image_options() && !graph.preprocessing.pixel_input) require_input_for_pictures(graph);
  request.build_in_preprocessing(graph);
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
