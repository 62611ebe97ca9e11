#include "evaluation/samples/preprocess.h"
#include "report/verdict.h"
#include "report/views/views.h"

namespace qport {
namespace {

Json text_or_null(const std::string& value) { return value.empty() ? Json() : Json(value); }

Json share_json(const Proportion& share) {
  if (share.trials == 0) return {};
  return Json::object({{"percent", share.percent()},
                       {"low", share.lower_bound()},
                       {"high", share.upper_bound()},
                       {"samples", share.trials}});
}

void add_deviation(Json& object, const Deviation& deviation) {
  object.set("sqnr_db", deviation.sqnr_db());
  object.set("cosine", deviation.cosine());
  object.set("largest_error", deviation.largest_error);
}

Json output_json(const OutputResult& output) {
  Json object = Json::object({{"name", output.name}, {"shape", output.shape}});
  add_deviation(object, output.deviation.whole);
  object.set("pixel_agreement", output.map_rule ? Json(output.map.pixels.percent()) : Json());
  object.set("mean_iou", output.map_rule ? Json(output.map.mean_iou()) : Json());
  Json parts = Json::array();
  for (size_t index = 0; index < output.deviation.parts.size(); ++index) {
    const OutputPart& slice = output.deviation.parts[index];
    Json part = Json::object(
        {{"axis", slice.axis}, {"begin", slice.begin}, {"end", slice.end}, {"scores", slice.scores}});
    add_deviation(part, output.deviation.of_parts[index]);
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
                       {"label", text_or_null(sample.label)},
                       {"reference_class", text_or_null(sample.expected)},
                       {"class", text_or_null(sample.actual)}});
}

Json model_json(const ModelResult& model) {
  const ClassScores scores = model.classes.value_or(ClassScores{});
  return Json::object({{"name", model.name},
                       {"format", model.format},
                       {"target", model.target},
                       {"precision", model.precision},
                       {"bytes", model.bytes},
                       {"latency_ms", model.latency_ms},
                       {"preprocessing", json_view(model.preprocessing)},
                       {"top1", share_json(scores.top1)},
                       {"top5", share_json(scores.top5)}});
}

Json other_model_json(const ModelResult& model) {
  const ClassScores scores = model.classes.value_or(ClassScores{});
  Json object = model_json(model);
  object.set("top1_drop", model.labelled()
                              ? Json::object({{"points", scores.drop()}, {"margin", scores.drop_margin()}})
                              : Json());
  object.set("agreement", share_json(scores.agreement));
  object.set("worst_sqnr_db", model.worst_sqnr_db());
  object.set("grade", grade_name(model.grade));
  object.set("verdict", model.verdict);
  object.set("missed_limits", model.missed_limits);
  object.set("outputs", Json::array(model.outputs, output_json));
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

Json json_view(const Comparison& comparison) {
  return Json::object({{"grade", grade_name(comparison.grade)},
                       {"verdict", comparison.verdict},
                       {"limits_hold", comparison.limits_hold()},
                       {"samples", comparison.samples},
                       {"isa", comparison.isa},
                       {"findings", Json::array(comparison.findings, finding_json)},
                       {"reference", model_json(comparison.reference())},
                       {"models", Json::array(comparison.others(), other_model_json)}});
}

}  // namespace qport
