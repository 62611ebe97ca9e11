#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "evaluation/samples/preprocess.h"
#include "evaluation/samples/sample_set.h"
#include "report/comparison.h"
#include "report/views/figures.h"
#include "report/views/views.h"
#include "support/messages.h"

namespace qport {
namespace {

std::string result_text(const QuantizeResult& result) {
  std::string lines =
      text("  {} integer layers, {} of them refitted\n", result.integer_layers, result.refitted_layers);
  if (!result.float_layers.empty()) lines += text("  left in float: {}\n", join(result.float_layers));
  for (const WidenedTensor& tensor : result.widened)
    lines += text("  widened to {}: {}\n", info(tensor.dtype).name, tensor.name);
  if (result.wide_mac_share > 0) {
    lines += text("  {} of the multiply-accumulates take 16-bit or float input\n",
                  percent_text(100 * result.wide_mac_share));
  }
  Table table{.header = {"Output", "SQNR"}};
  for (const OutputQuality& output : result.outputs)
    table.rows.push_back({output.name, decibel_text(output.sqnr_db)});
  lines += text("\nAgainst the float model, on {} calibration samples:\n{}", result.measured_samples,
                table.to_text());
  if (result.top1_drop) lines += text("  top-1 changes by {:+.2f} points\n", 0 - *result.top1_drop);
  return lines;
}

void add_result(Json& object, const QuantizeResult& result) {
  object.set("limits_hold", result.limits_hold);
  object.set("measured_samples", result.measured_samples);
  object.set("outputs", Json::array(result.outputs, [](const OutputQuality& output) {
               return Json::object({{"name", output.name}, {"sqnr_db", output.sqnr_db}});
             }));
  object.set("top1_drop", result.top1_drop);
  object.set("integer_layers", result.integer_layers);
  object.set("refitted_layers", result.refitted_layers);
  object.set("float_layers", result.float_layers);
  object.set("widened", Json::array(result.widened, [](const WidenedTensor& tensor) {
               return Json::object({{"name", tensor.name}, {"type", info(tensor.dtype).name}});
             }));
  object.set("wide_mac_percent", 100 * result.wide_mac_share);
}

std::string missed_limits(const Request& request) {
  std::vector<std::string> limits;
  if (request.min_sqnr) limits.push_back(text("--min-sqnr {}", *request.min_sqnr));
  if (request.max_drop) limits.push_back(text("--max-drop {}", *request.max_drop));
  return text("{} cannot be met, so {} was not written; relax the limit, or use the float model",
              join(limits, " with "), request.output.string());
}

}  // namespace

Outcome quantize_command(const Request& request) {
  check_output_file(request.output);
  // A .qpm holds a model of any target, for a later export.
  const std::string ending(target_for_ending(request.output).value_or(kNativeTarget));
  const TargetRules rules = target_rules(request.target.value_or(ending), request.api_level);
  require(ending == kNativeTarget || ending == rules.name,
          "{} is a file of target {}, not {}; leave out --target, or write a .qpm", request.output.string(),
          ending, rules.name);
  Graph graph = open_model_for(request.model, request.import, request.samples).graph;
  require(!has_quantized_tensors(graph),
          "{} is already quantized; give its float source, or keep its scales with 'qport convert'",
          request.model.string());
  require(!graph.preprocessing.pixel_input, "{} already takes pixels; quantize its source with --pixel-input",
          request.model.string());
  require(!request.pixel_input || !request.io_layout,
          "--pixel-input makes the inputs NHWC; leave out --io-layout");
  const Layout layout = request.io_layout.value_or(io_layout(graph));
  require(layout.plain() || rules.name == kNativeTarget,
          "--io-layout is for the native target; an export keeps the source's layout");
  set_io_layout(graph, {});

  const SampleSet samples(graph,
                          {.sources = request.samples,
                           .preprocessing = request.preprocessing_for(graph),
                           .labels = request.labels,
                           .preprocessing_demanded = request.has_image_options() && !request.pixel_input});
  require(!request.max_drop || samples.has_labels(),
          "--max-drop needs labels; give --labels, or a folder with a subfolder for each class");
  QuantizeOptions options = request.quantize;
  options.min_sqnr = request.min_sqnr;
  options.max_drop = request.max_drop;
  options.isa = request.isa;
  QuantizeResult result = within(request.model.string(), [&] {
    lower_for_target(graph, rules);
    return quantize_graph(std::move(graph), samples, rules, options);
  });
  request.record_preprocessing(samples.preprocessing(), result.graph);
  set_io_layout(result.graph, layout);
  request.build_in_preprocessing(result.graph);

  Outcome outcome;
  std::optional<int64_t> bytes;
  std::vector<std::string> notes;
  const std::string precision = describe_precision(result.graph);
  if (result.limits_hold) {
    const ExportResult written =
        export_for_target(result.graph, ending, {.isa = request.isa}, request.output);
    bytes = written.bytes;
    notes = written.notes;
    outcome.text = text("Wrote {}: {} {}, {}\n{}", request.output.string(), rules.name, precision,
                        size_text(*bytes), export_text(written));
  } else {
    outcome.text = "The closest result, which was not written:\n";
    outcome.missed_limits = {missed_limits(request)};
  }
  outcome.text += text("  calibrated on {} samples", samples.rows());
  outcome.text += samples.has_pictures() ? text(" with {}\n", to_flags(samples.preprocessing())) : "\n";
  outcome.text += result_text(result);
  outcome.json = Json::object({{"output", bytes ? Json(request.output.string()) : Json()},
                               {"bytes", bytes},
                               {"target", rules.name},
                               {"precision", precision},
                               {"notes", notes},
                               {"samples", samples.rows()},
                               {"preprocessing", json_view(samples.preprocessing())}});
  add_result(outcome.json, result);
  return outcome;
}

}  // namespace qport
