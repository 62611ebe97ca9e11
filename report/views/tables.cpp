#include "report/views/tables.h"

#include <functional>

#include "report/verdict.h"
#include "support/text.h"

namespace qport {
namespace {

std::string interval_text(const Proportion& share) {
  if (share.trials == 0) return {};
  return text("{} ({:.1f}-{:.1f})", percent_text(share.percent()), share.lower_bound(), share.upper_bound());
}

std::string change_text(const ClassScores& scores) {
  return scores.top1.trials == 0 ? "" : text("{:+.1f} ± {:.1f}", 0 - scores.drop(), scores.drop_margin());
}

std::vector<std::string> deviation_row(std::string output, std::string model, const Deviation& deviation) {
  return {std::move(output),
          std::move(model),
          decibel_text(deviation.sqnr_db()),
          text("{:.5f}", deviation.cosine()),
          text("{:.3g}", deviation.largest_error),
          "",
          ""};
}

}  // namespace

Table summary_table(const Comparison& comparison) {
  using Model = const ModelResult&;
  using Cell = std::function<std::string(Model)>;
  Table table{.header = {""}};
  for (Model model : comparison.models) table.header.push_back(model.name);
  const auto add_row = [&](std::string title, const Cell& cell) {
    std::vector<std::string> row = {std::move(title)};
    for (Model model : comparison.models) row.push_back(cell(model));
    if (!row.back().empty()) table.rows.push_back(std::move(row));
  };
  const auto add_row_against_reference = [&](std::string title, const Cell& cell) {
    add_row(std::move(title),
            [&](Model model) { return &model == &comparison.reference() ? "" : cell(model); });
  };
  const auto scores = [](Model model) { return model.classes.value_or(ClassScores{}); };

  add_row("Kind", [](Model model) {
    return text("{} {}", model.format == "qpm" ? model.target : model.format, model.precision);
  });
  add_row("Top-1", [&](Model model) { return interval_text(scores(model).top1); });
  add_row("Top-5", [&](Model model) { return interval_text(scores(model).top5); });
  add_row_against_reference("Top-1 change", [&](Model model) { return change_text(scores(model)); });
  add_row_against_reference("Agreement", [&](Model model) { return interval_text(scores(model).agreement); });
  add_row_against_reference("Lowest SQNR", [](Model model) { return decibel_text(model.worst_sqnr_db()); });
  add_row("Size", [](Model model) { return size_text(model.bytes); });
  add_row("Latency", [](Model model) { return milliseconds_text(model.latency_ms); });
  add_row_against_reference("Grade", [](Model model) { return std::string(grade_name(model.grade)); });
  return table;
}

std::string summary_note(const Comparison& comparison) {
  return text(
      "{} samples.{} All ran in qport's runtime on this computer ({}), not on a phone; latency is for one "
      "thread.",
      comparison.samples, comparison.reference().classes ? " Intervals are 95%." : "", comparison.isa);
}

Table outputs_table(const Comparison& comparison) {
  Table table{.header = {"Output", "Model", "SQNR", "Cosine", "Largest error", "Same class", "Mean IoU"},
              .text_columns = 2};
  for (size_t index = 0; index < comparison.others().front().outputs.size(); ++index) {
    for (const ModelResult& model : comparison.others()) {
      const OutputResult& output = model.outputs[index];
      const std::string model_name = comparison.others().size() > 1 ? model.name : "";
      std::vector<std::string>& row =
          table.rows.emplace_back(deviation_row(output.name, model_name, output.deviation.whole));
      if (output.map_rule) {
        row[row.size() - 2] = text("{:.2f}%", output.map.pixels.percent());
        row.back() = percent_text(output.map.mean_iou());
      }
      for (size_t part = 0; part < output.deviation.parts.size(); ++part) {
        const OutputPart& slice = output.deviation.parts[part];
        table.rows.push_back(deviation_row(text("  {}{}", slice.label(), slice.scores ? " scores" : ""),
                                           model_name, output.deviation.of_parts[part]));
      }
    }
  }
  return table;
}

Table layers_table(const LayerAnalysis& analysis, const std::vector<size_t>& layers) {
  Table table{.header = {"#", "Layer", "Operator", "Type", "At outputs", "Alone", "Accumulated", "Clipped"},
              .text_columns = 4};
  for (const size_t index : layers) {
    const LayerResult& layer = analysis.layers[index];
    table.rows.push_back({std::to_string(index + 1), layer.name, layer.label,
                          std::string(info(layer.dtype).name),
                          layer.output_sqnr_db ? decibel_text(*layer.output_sqnr_db) : "",
                          decibel_text(layer.alone.sqnr_db()), decibel_text(layer.accumulated.sqnr_db()),
                          layer.histogram ? text("{:.2f}%", layer.clipped.percent()) : ""});
  }
  return table;
}

}  // namespace qport
