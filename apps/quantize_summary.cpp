#include "apps/quantize_summary.h"

#include "report/verdict.h"
#include "report/views/tables.h"
#include "report/views/views.h"
#include "support/text.h"

namespace qport {
namespace {

std::string sentence_of(const HeldOutVerdict& found) {
  return verdict_sentence("The model", found.grade, found.measured);
}

std::string layers_text(const QuantizeResult& result) {
  std::string lines =
      text("  {} integer layers, {} of them refitted\n", result.integer_layers, result.refitted_layers);
  if (!result.float_layers.empty()) lines += text("  left in float: {}\n", join(result.float_layers));
  for (const WidenedTensor& tensor : result.widened)
    lines += text("  widened to {}: {}\n", info(tensor.dtype).name, tensor.name);
  if (result.wide_mac_share > 0)
    lines += text("  {} of the multiply-accumulates take 16-bit or float input\n",
                  percent_text(100 * result.wide_mac_share));
  return lines;
}

}  // namespace

std::string summary_text(const QuantizeResult& result, const QuantizeVerdict& verdict) {
  const HeldOutVerdict& found = verdict.found;
  Table outputs{.header = {"Output", "SQNR"}};
  for (const OutputResult& output : found.measured.outputs)
    outputs.rows.push_back({output.name, decibel_text(output.worst_sqnr().value)});
  const bool unsure = found.grade == Grade::Fair && !found.measured.judgement().settled;
  return text("{}\n{}\n\nGrade: {}, on {} sample(s){}\n  {}\n{}{}{}", layers_text(result),
              task_text(verdict.task), grade_name(found.grade), found.measured.samples,
              found.includes_fitted ? ", those that it was fitted to among them" : " held out of calibration",
              sentence_of(found),
              unsure ? "  So few samples leave much doubt; 'qport compare' on more will tell.\n" : "",
              "\n" + outputs.to_text(), findings_text(verdict.findings));
}

void add_summary(Json& object, const QuantizeResult& result, const QuantizeVerdict& verdict) {
  const Measurement& measured = verdict.found.measured;
  object.set("grade", grade_name(verdict.found.grade));
  object.set("verdict", sentence_of(verdict.found));
  object.set("task", json_view(verdict.task, measured.task));
  object.set("findings", json_view(verdict.findings));
  object.set("limits_hold", result.limits_hold);
  object.set("measured_samples", measured.samples);
  object.set("outputs", Json::array(measured.outputs, [](const OutputResult& output) {
               return Json::object({{"name", output.name}, {"sqnr_db", output.worst_sqnr().value}});
             }));
  object.set("top1_drop", verdict.task.kind == kClassesTask && measured.task.drop
                              ? Json(measured.task.drop->value)
                              : Json());
  object.set("integer_layers", result.integer_layers);
  object.set("refitted_layers", result.refitted_layers);
  object.set("float_layers", result.float_layers);
  object.set("widened", Json::array(result.widened, [](const WidenedTensor& tensor) {
               return Json::object({{"name", tensor.name}, {"type", info(tensor.dtype).name}});
             }));
  object.set("wide_mac_percent", 100 * result.wide_mac_share);
}

}  // namespace qport
