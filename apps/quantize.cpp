#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "apps/quantize_summary.h"
#include "evaluation/samples/preprocess.h"
#include "evaluation/samples/sample_set.h"
#include "report/comparison.h"
#include "report/views/figures.h"
#include "report/views/views.h"
#include "support/messages.h"

namespace qport {
namespace {

// With --keep-poor the user takes whatever the samples give.
Batches calibration_batches(const SampleSet& samples, bool keep_poor) {
  try {
    return screen_samples(samples);
  } catch (const Refusal& refusal) {
    if (!keep_poor) throw;
    warn("{}", refusal.what());
    return all_batches(samples);
  }
}

QuantizeVerdict verdict_on(const Graph& result, const ComparedModel& source, const HeldOutJudge& judge,
                           const Request& request) {
  QuantizeVerdict verdict = {judge.task(), judge.judge(result)};
  if (verdict.found.grade != Grade::Poor) return verdict;
  const ComparedModel model = {.name = request.output.filename(), .graph = result, .samples = source.samples};
  verdict.findings =
      compare_models({source, model},
                     {.task = request.task, .isa = request.isa, .batches = verdict.found.batches})
          .findings;
  return verdict;
}

// The options that were given and that cost accuracy.
std::vector<std::string_view> costly_options(const QuantizeOptions& options) {
  const auto is_narrow = [](std::optional<DataType> type) { return type && info(*type).bits < 8; };
  const std::vector<std::pair<bool, std::string_view>> all = {
      {is_narrow(options.weights), "--weights"},
      {is_narrow(options.activations), "--activations"},
      {options.per_tensor, "--per-tensor"},
      {options.method != RangeMethod::Mse, "--method"},
      {!options.equalize, "--no-equalize"},
      {!options.correct_bias, "--no-bias-correction"},
      {!options.refit, "--no-refit"},
      {options.fast, "--fast"}};
  std::vector<std::string_view> given;
  for (const auto& [is_given, name] : all) {
    if (is_given) given.push_back(name);
  }
  return given;
}

// Empty when the model is to be written.
std::vector<std::string> reasons_to_withhold(const QuantizeResult& result, const QuantizeVerdict& verdict,
                                             const HeldOutJudge& judge, const Request& request) {
  const std::string output = request.output.string();
  if (!result.limits_hold) {
    return {
        text("a limit cannot be met, so {} was not written; relax it, or use the float model. With all that "
             "can be widened, the model misses {}",
             output, join(judge.limits_missed_by(result.graph), ", and "))};
  }
  if (verdict.found.grade != Grade::Poor) return {};
  const std::string evidence = verdict.found.measured.evidence();
  if (request.keep_poor) {
    warn("the model is graded poor: {}", evidence);
    return {};
  }
  const std::vector<std::string_view> costly = costly_options(request.quantize);
  std::string way_out = costly.empty() ? "Check the preprocessing" : text("Leave out {}", join(costly));
  way_out += text(", or let the most harmful layers be widened with --min-sqnr {}", kSqnrBounds.good_from);
  return {text("the model is graded poor, so {} was not written: {}. {}{}; --keep-poor writes it as it is",
               output, evidence, verdict.findings.empty() ? "" : verdict.findings.front().message + " ",
               way_out)};
}

}  // namespace

Outcome quantize_command(const Request& request) {
  check_output_file(request.output);
  // A .qpm holds a model of any target, for a later export.
  const std::string ending(target_for_ending(request.output).value_or(kNativeTarget));
  const ExportOptions export_options = {.isa = request.isa, .integer_ports = request.integer_ports};
  check_export_options(ending, export_options);
  TargetRules rules = target_rules(request.target.value_or(ending), request.api_level);
  // Microcontrollers and 16-bit models run on kernels that take a filter of any size.
  if (request.integer_ports || request.quantize.activations == DataType::QS16)
    rules.most_depthwise_taps.reset();
  if (request.integer_ports) rules.float_detours = false;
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
                           .preprocessing_demanded = request.has_image_options() && !request.pixel_input});
  const ComparedModel source = {.name = request.model.filename(), .graph = graph, .samples = samples};
  const HeldOutJudge judge(source.examinee(), calibration_batches(samples, request.keep_poor), request.task,
                           request.limits, request.isa);
  QuantizeOptions options = request.quantize;
  options.isa = request.isa;
  QuantizeResult result = within(request.model.string(), [&] {
    lower_for_target(graph, rules);
    return quantize_graph(std::move(graph), judge.samples_to_fit(), rules, options,
                          [&](const Graph& model) { return judge.limits_missed_by(model).empty(); });
  });
  const QuantizeVerdict verdict = verdict_on(result.graph, source, judge, request);
  Outcome outcome = {.shortfalls = reasons_to_withhold(result, verdict, judge, request)};
  request.record_preprocessing(samples.preprocessing(), result.graph);
  set_io_layout(result.graph, layout);
  request.build_in_preprocessing(result.graph);

  std::optional<int64_t> bytes;
  std::vector<std::string> notes;
  const std::string precision = describe_precision(result.graph);
  if (outcome.shortfalls.empty()) {
    const ExportResult written = export_for_target(result.graph, ending, export_options, request.output);
    bytes = written.bytes;
    notes = written.notes;
    outcome.text = text("Wrote {}: {} {}, {}\n{}", request.output.string(), rules.name, precision,
                        size_text(*bytes), export_text(written));
  } else {
    outcome.text = "This result was not written:\n";
  }
  outcome.text += text("  calibrated on {} of {} samples", judge.fitted_rows(), samples.rows());
  outcome.text += samples.has_pictures() ? text(" with {}\n", to_flags(samples.preprocessing())) : "\n";
  outcome.text += summary_text(result, verdict);
  outcome.json = Json::object({{"output", bytes ? Json(request.output.string()) : Json()},
                               {"bytes", bytes},
                               {"target", rules.name},
                               {"precision", precision},
                               {"notes", notes},
                               {"samples", samples.rows()},
                               {"fitted_samples", judge.fitted_rows()},
                               {"preprocessing", json_view(samples.preprocessing())}});
  add_summary(outcome.json, result, verdict);
  return outcome;
}

}  // namespace qport
