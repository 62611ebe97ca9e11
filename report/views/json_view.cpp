#include <algorithm>
#include <functional>

#include "evaluation/samples/preprocess.h"
#include "report/views/views.h"
#include "support/text.h"

namespace qport {
namespace {

Json text_or_null(const std::string& value) { return value.empty() ? Json() : Json(value); }

Json share_json(const std::optional<Estimate>& share) {
  if (!share) return {};
  return Json::object(
      {{"percent", share->value}, {"low", share->low}, {"high", share->high}, {"samples", share->samples}});
}

// The figure under its key, and its bounds under "KEY_interval".
void add_estimate(Json& object, std::string_view key, const std::optional<Estimate>& figure) {
  object.set(std::string(key).c_str(), figure ? Json(figure->value) : Json());
  object.set(text("{}_interval", key).c_str(),
             figure ? Json(std::vector{figure->low, figure->high}) : Json());
}

void add_deviation(Json& object, const Estimate& sqnr, const Deviation& deviation) {
  object.set("sqnr_db", sqnr.value);
  object.set("cosine", deviation.cosine());
  object.set("largest_error", deviation.largest_error);
}

Json output_json(const Measurement& measured, size_t place) {
  const OutputResult& output = measured.outputs[place];
  Json object = Json::object({{"name", output.name}, {"shape", output.shape}});
  add_deviation(object, output.sqnr, output.deviation.whole);
  object.set("pixel_agreement", output.equal ? Json(output.equal->percent()) : Json());
  object.set("mean_iou", {});
  if (const auto map = measured.task.maps.find(place); map != measured.task.maps.end()) {
    object.set("pixel_agreement", map->second.same_pixels);
    object.set("mean_iou", map->second.mean_iou);
  }
  Json parts = Json::array();
  for (size_t index = 0; index < output.deviation.parts.size(); ++index) {
    const OutputPart& slice = output.deviation.parts[index];
    Json part = Json::object(
        {{"axis", slice.axis}, {"begin", slice.begin}, {"end", slice.end}, {"scores", slice.scores}});
    add_deviation(part, output.sqnr_of_parts[index], output.deviation.of_parts[index]);
    parts.push(part);
  }
  object.set("parts", parts);
  return object;
}

Json histogram_json(const RangeHistogram& histogram) {
  return Json::object({{"low", histogram.lowest},
                       {"high", histogram.highest},
                       {"per_channel", histogram.per_channel},
                       {"counts", std::vector<int64_t>(histogram.counts.begin(), histogram.counts.end())}});
}

Json layers_json(const LayerAnalysis& analysis) {
  std::vector<bool> is_worst(analysis.layers.size());
  for (const size_t index : analysis.worst(kLayersWithHistograms)) is_worst[index] = true;
  return Json::array(analysis.layers, [&](const LayerResult& layer) {
    const bool with_histogram = layer.histogram && is_worst[&layer - analysis.layers.data()];
    return Json::object({{"name", layer.name},
                         {"operator", layer.label},
                         {"type", info(layer.dtype).name},
                         {"accumulated_sqnr_db", layer.accumulated.sqnr_db()},
                         {"alone_sqnr_db", layer.alone.sqnr_db()},
                         {"output_sqnr_db", layer.output_sqnr_db},
                         {"clipped_percent", layer.clipped.percent()},
                         {"histogram", with_histogram ? histogram_json(*layer.histogram) : Json()}});
  });
}

Json sample_json(const ChangedSample& sample) {
  return Json::object({{"name", sample.name},
                       {"sqnr_db", sample.sqnr_db},
                       {"label", text_or_null(sample.shown.label)},
                       {"reference_class", text_or_null(sample.shown.expected)},
                       {"class", text_or_null(sample.shown.actual)},
                       {"change", text_or_null(sample.shown.summary)}});
}

// The reference's own: it agrees with itself, and has the scores that every model was held against.
TaskFigures figures_of_reference(const TaskFigures& of_model) {
  TaskFigures own = {.scores = of_model.scores, .label_fault = of_model.label_fault};
  if (of_model.agreement) own.agreement = {.value = 100, .samples = of_model.agreement->samples};
  for (LabelScore& score : own.scores) score.model = score.reference;
  return own;
}

std::optional<Estimate> score_named(const TaskFigures& figures, std::string_view key) {
  const auto found = std::ranges::find(figures.scores, key, &LabelScore::key);
  return found == figures.scores.end() ? std::nullopt : std::optional(found->model);
}

Json model_json(const ModelResult& model, const ChosenTask& task, const TaskFigures& figures) {
  return Json::object({{"name", model.name},
                       {"format", model.format},
                       {"target", model.target},
                       {"precision", model.precision.label()},
                       {"bytes", model.bytes},
                       {"latency_ms", model.latency_ms},
                       {"preprocessing", json_view(model.preprocessing)},
                       {"task", json_view(task, figures)},
                       {"top1", share_json(score_named(figures, "top1"))},
                       {"top5", share_json(score_named(figures, "top5"))}});
}

Json other_model_json(const ChosenTask& task, const ModelResult& model) {
  const TaskFigures& figures = model.measured.task;
  const bool classifier = task.kind == kClassesTask;
  Json object = model_json(model, task, figures);
  object.set("top1_drop", classifier && figures.drop ? Json::object({{"points", figures.drop->value},
                                                                     {"margin", figures.drop->margin()}})
                                                     : Json());
  object.set("agreement", classifier ? share_json(figures.agreement) : Json());
  object.set("worst_sqnr_db", model.measured.worst_sqnr_db());
  object.set("grade", grade_name(model.grade));
  object.set("verdict", model.verdict);
  object.set("missed_limits", model.missed_limits);
  Json outputs = Json::array();
  for (size_t place = 0; place < model.measured.outputs.size(); ++place)
    outputs.push(output_json(model.measured, place));
  object.set("outputs", outputs);
  object.set("changed_samples", Json::array(model.changed, sample_json));
  object.set("layer_samples", model.analysis.samples);
  object.set("layers", layers_json(model.analysis));
  return object;
}

Json finding_json(const Finding& finding) {
  return Json::object({{"cause", finding.cause},
                       {"model", finding.model},
                       {"message", finding.message},
                       {"advice", finding.advice},
                       {"flags", text_or_null(finding.flags)}});
}

}  // namespace

Json json_view(const Preprocessing& preprocessing) {
  const auto word = [](const auto& choice, const auto& names) {
    return choice ? Json(names.at(static_cast<size_t>(*choice))) : Json();
  };
  const auto numbers = [](const std::vector<float>& values) {
    return values.empty() ? Json() : Json(values);
  };
  return Json::object({{"resize", word(preprocessing.fit, kFitNames)},
                       {"color", word(preprocessing.color, kColorNames)},
                       {"mean", numbers(preprocessing.mean)},
                       {"std", numbers(preprocessing.deviation)},
                       {"interpolation", word(preprocessing.interpolation, kInterpolationNames)},
                       {"input_layout", word(preprocessing.layout, kImageLayoutNames)}});
}

Json json_view(const ChosenTask& task, const TaskFigures& figures) {
  Json object =
      Json::object({{"kind", task.kind}, {"description", task.description()}, {"chosen_by", task.chosen_by}});
  add_estimate(object, "agreement", figures.agreement);
  for (const TaskDetail& detail : figures.details) add_estimate(object, detail.key, detail.figure);
  const bool labelled = !figures.scores.empty();
  object.set("score_name", labelled ? Json(figures.scores.front().key) : Json());
  add_estimate(object, "score", labelled ? std::optional(figures.scores.front().model) : std::nullopt);
  add_estimate(object, "drop", figures.drop);
  object.set("labels_fit", labelled ? Json(!figures.label_fault) : Json());
  return object;
}

Json json_view(const std::vector<Finding>& findings) { return Json::array(findings, finding_json); }

Json json_view(const Comparison& comparison) {
  return Json::object(
      {{"grade", grade_name(comparison.grade)},
       {"verdict", comparison.verdict},
       {"limits_hold", comparison.limits_hold()},
       {"samples", comparison.samples},
       {"isa", comparison.isa},
       {"findings", json_view(comparison.findings)},
       {"reference", model_json(comparison.reference(), comparison.task,
                                figures_of_reference(comparison.reference_figures()))},
       {"models", Json::array(comparison.others(), std::bind_front(other_model_json, comparison.task))}});
}

}  // namespace qport
