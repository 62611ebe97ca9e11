#include "report/diagnosis.h"

#include <algorithm>

#include "evaluation/samples/preprocess.h"
#include "report/preprocessing_search.h"
#include "report/views/figures.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr double kDoubtfulScore = 70;  // percent; below it, other preprocessing is worth a try
constexpr double kHiddenDb = 6;        // how far a part must lie below its whole output
constexpr double kClippedPercent = 1;  // calibration itself leaves less than this outside a range
constexpr double kHalfDb = 3;
constexpr double kStandOutDb = 6;
constexpr size_t kMostSensitiveLayers = 3;

using MaybeFinding = std::optional<Finding>;

// One word for the shell, and a pattern that matches only this name.
std::string pattern_for(const std::string& name) {
  std::string word = "'";
  for (const char letter : name) {
    if (std::string_view("*?[]\\").find(letter) != std::string_view::npos) word += '\\';
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return word + "'";
}

Finding label_finding(const LabelFault& fault) {
  constexpr std::array<std::string_view, 3> kCauses = {"shifted_labels", "mismatched_labels",
                                                       "poor_reference"};
  return {.cause = std::string(kCauses.at(static_cast<size_t>(fault.kind))),
          .message = fault.message,
          .advice = fault.advice};
}

MaybeFinding diagnose_reference(const ComparedModel& reference, const TaskFigures& figures,
                                const Examiner& examiner, const Batches& batches) {
  if (figures.scores.empty()) return std::nullopt;
  const std::optional<LabelFault>& fault = figures.label_fault;
  if (fault && fault->kind == LabelFault::Kind::Shifted) return label_finding(*fault);
  const bool doubtful = fault || figures.scores.front().reference.value < kDoubtfulScore;
  if (doubtful && reference.samples.has_pictures() && !reference.samples.preprocessing().pixel_input) {
    if (const std::optional<BetterPreprocessing> better =
            find_better_preprocessing(reference, examiner, batches)) {
      const LabelScore& score = better->score;
      return Finding{.cause = "wrong_preprocessing",
                     .message = text("The preprocessing is probably not the one it was trained with: another "
                                     "raises {} from {} to {} on {} of the samples.",
                                     score.name, percent_text(score.reference.value),
                                     percent_text(score.model.value), score.model.samples),
                     .advice = "Quantize and compare again with",
                     .flags = to_flags(better->preprocessing)};
    }
  }
  return fault ? std::optional(label_finding(*fault)) : std::nullopt;
}

MaybeFinding preprocessing_mismatch(const ComparedModel& reference, const ComparedModel& model) {
  if (!model.samples.has_pictures()) return std::nullopt;
  const Preprocessing& used = model.samples.preprocessing();
  const Shape& input = model.graph.shape(model.graph.inputs.front().tensor);
  if (has_quantized_tensors(model.graph) && image_layout(input, used.layout)) {
    const Preprocessing recorded = resolve_preprocessing(overlay(model.graph.preprocessing, used), input);
    if (recorded.color != used.color || recorded.mean != used.mean || recorded.deviation != used.deviation) {
      return Finding{
          .cause = "preprocessing_mismatch",
          .message = text("It was calibrated with {}, but is now given {}, so its ranges may not fit.",
                          to_flags(recorded), to_flags(used)),
          .advice = "Leave the image flags out of compare, or quantize again with",
          .flags = to_flags(used)};
    }
  }
  if (used == reference.samples.preprocessing()) return std::nullopt;
  return Finding{
      .cause = "preprocessing_mismatch",
      .message = text("It is given {}, but the reference is given {}, so the two see different inputs.",
                      to_flags(used), to_flags(reference.samples.preprocessing())),
      .advice = "To measure quantization alone, quantize it again with",
      .flags = to_flags(reference.samples.preprocessing())};
}

MaybeFinding not_finite(const ModelResult& model) {
  for (const OutputResult& output : model.measured.outputs) {
    if (!output.deviation.whole.is_broken()) continue;
    return Finding{
        .cause = "not_finite",
        .message =
            output.deviation.whole.broken > 0
                ? text("In the output '{}', {} values are NaN or infinite in only one of the two models.",
                       output.name, output.deviation.whole.broken)
                : text("The output '{}' holds nothing but NaN or infinity in both models.", output.name),
        .advice =
            "Look for such values in the samples, and for a division or logarithm of a value that rounds to "
            "zero."};
  }
  return std::nullopt;
}

std::string sqnr_goal(const ModelResult& model) {
  return text("--min-sqnr {:.0f}",
              std::max(kSqnrBounds.good_from, model.measured.worst_sqnr_db() + kStandOutDb));
}

MaybeFinding hidden_damage(const ModelResult& model) {
  for (const OutputResult& output : model.measured.outputs) {
    if (output.sqnr_of_parts.empty()) continue;
    const auto worst = std::ranges::min_element(output.sqnr_of_parts, {}, &Estimate::value);
    if (worst->value >= kSqnrBounds.good_from || worst->value > output.sqnr.value - kHiddenDb) continue;
    const OutputPart& part = output.deviation.parts[worst - output.sqnr_of_parts.begin()];
    return Finding{
        .cause = "hidden_damage",
        .message = text("The output '{}' has {} as a whole, but that hides its {} {}, which have only {}.",
                        output.name, decibel_text(output.sqnr.value), part.scores ? "scores" : "small values",
                        part.label(), decibel_text(worst->value)),
        .advice = "A limit applies to each part. Quantize again with",
        .flags = sqnr_goal(model)};
  }
  return std::nullopt;
}

// Clipping counts only where it is most of a layer's error, and that error is much of the outputs'.
MaybeFinding out_of_range(const LayerAnalysis& analysis) {
  const auto harmed = [&](const LayerResult& layer) {
    return layer.clipped.percent() > kClippedPercent && layer.clipping_noise > layer.alone.noise / 2 &&
           layer.output_sqnr_db.value_or(kIdenticalDb) < analysis.output_sqnr_db + 2 * kStandOutDb;
  };
  const auto first = std::ranges::find_if(analysis.layers, harmed);
  if (first == analysis.layers.end()) return std::nullopt;
  const auto later = std::count_if(first + 1, analysis.layers.end(), harmed);
  return Finding{
      .cause = "out_of_range",
      .message = text("The data lies outside the calibrated range: {} of the values of {}'{}' are clipped{}.",
                      percent_text(first->clipped.percent()), first->input ? "the input " : "", first->name,
                      later > 0 ? text(", and {} later layer(s) clip too", later) : ""),
      .advice = "Calibrate on samples like these. If they already are, keep the whole range with",
      .flags = "--method minmax"};
}

// A tensor that is hard to round shows in its producer and in its readers, so a few layers may stand out
// together.
MaybeFinding sensitive_layer(const LayerAnalysis& analysis) {
  const std::vector<size_t> worst = analysis.worst(kMostSensitiveLayers + 1);
  const auto effect = [&](size_t place) {
    return place < worst.size() ? analysis.layers[worst[place]].output_sqnr_db.value() : kIdenticalDb;
  };
  if (effect(0) > analysis.output_sqnr_db + kHalfDb) return std::nullopt;
  size_t count = 1;
  while (count < worst.size() && effect(count) < effect(0) + kStandOutDb) ++count;
  if (count > kMostSensitiveLayers || count == analysis.layers.size()) return std::nullopt;

  std::vector<std::string> flags;
  for (size_t place = 0; place < count; ++place) {
    const std::string flag = "--keep-float " + pattern_for(analysis.layers[worst[place]].name);
    if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
  }
  return Finding{
      .cause = "sensitive_layer",
      .message = text("The layer '{}' causes most of the error: with it alone quantized the outputs have {}, "
                      "and with all layers {}.",
                      analysis.layers[worst.front()].name, decibel_text(effect(0)),
                      decibel_text(analysis.output_sqnr_db)),
      .advice = "Quantize again with",
      .flags = join(flags, " ")};
}

Finding spread_error(const ModelResult& model) {
  Finding finding{.cause = "spread_error",
                  .message = "No single layer stands out: rounding errors add up along the network.",
                  .advice = "Let the most harmful tensors be widened: quantize again with",
                  .flags = sqnr_goal(model)};
  if (model.analysis.layers.empty()) {
    finding.cause = "unknown";
    finding.message = model.form == ModelForm::Native
                          ? "The cause is unknown: its tensors have other names than the reference's."
                          : "To find the cause, add the .qpm that it was exported from to the comparison.";
  }
  const std::optional<Precision::Bits>& bits = model.precision.layers;
  if (!model.precision.quantized) {
    finding.message = "It is not quantized, so it should equal the reference.";
    finding.advice = "Check that both come from the same model and weights.";
    finding.flags.clear();
  } else if (bits && std::min(bits->activations, bits->weights) < 8) {
    finding.advice = "Four bits are too few for this model. Quantize again with";
    finding.flags = bits->activations < 8 ? "--activations s8 --weights s8" : "--weights s8";
  }
  return finding;
}

std::vector<Finding> diagnose_model(const ComparedModel& reference, const ComparedModel& model,
                                    const ModelResult& result) {
  std::vector<Finding> findings;
  const auto add = [&](const MaybeFinding& finding) {
    if (finding) findings.push_back(*finding);
    return finding.has_value();
  };
  bool explained = add(preprocessing_mismatch(reference, model));
  explained |= add(not_finite(result));
  const bool disappoints = result.grade != Grade::Good || result.exceeds_limit;
  if (disappoints) add(hidden_damage(result));
  if (explained) return findings;
  if (has_quantized_tensors(model.graph)) {
    // Clipping may spare these samples' answers, and still harm the next ones.
    if (disappoints || result.measured.worst_sqnr_db() < kSqnrBounds.good_from)
      explained |= add(out_of_range(result.analysis));
    if (disappoints) explained |= add(sensitive_layer(result.analysis));
  }
  if (disappoints && !explained) add(spread_error(result));
  return findings;
}

}  // namespace

std::vector<Finding> diagnose(const std::vector<ComparedModel>& models, const Comparison& comparison,
                              const Examiner& examiner, const Batches& batches) {
  std::vector<Finding> findings;
  if (MaybeFinding finding =
          diagnose_reference(models.front(), comparison.reference_figures(), examiner, batches)) {
    finding->model = models.front().name;
    finding->of_reference = true;
    findings.push_back(*finding);
  }
  for (size_t index = 1; index < models.size(); ++index) {
    for (Finding& finding : diagnose_model(models.front(), models[index], comparison.models[index])) {
      finding.model = models[index].name;
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace qport
