#include "report/views/tables.h"

#include <algorithm>
#include <functional>

#include "support/text.h"

namespace qport {
namespace {

std::string interval_text(const Estimate& figure, std::string_view unit = "%") {
  return text("{:.1f}{} ({:.1f}-{:.1f})", figure.value, unit, figure.low, figure.high);
}

std::vector<std::string> deviation_row(std::string output, std::string model, const Estimate& sqnr,
                                       const Deviation& deviation) {
  return {std::move(output),
          std::move(model),
          decibel_text(sqnr.value),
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

  add_row("Kind", [](Model model) {
    return text("{} {}", model.form == ModelForm::Native ? model.target : model.format,
                model.precision.label());
  });
  const TaskFigures& shared = comparison.reference_figures();
  for (size_t index = 0; index < shared.scores.size(); ++index) {
    add_row(std::string(shared.scores[index].title), [&](Model model) {
      return interval_text(&model == &comparison.reference() ? shared.scores[index].reference
                                                             : model.measured.task.scores[index].model);
    });
  }
  if (shared.drop) {
    add_row_against_reference(text("{} change", shared.scores.front().title), [](Model model) {
      const Estimate& drop = *model.measured.task.drop;
      return text("{:+.1f} ± {:.1f}", 0 - drop.value, drop.margin());
    });
  }
  if (shared.agreement)
    add_row_against_reference(std::string(shared.agreement_title),
                              [](Model model) { return interval_text(*model.measured.task.agreement); });
  for (const TaskDetail& wanted : shared.details) {
    add_row_against_reference(std::string(wanted.title), [&](Model model) {
      const std::vector<TaskDetail>& details = model.measured.task.details;
      const auto own = std::ranges::find(details, wanted.key, &TaskDetail::key);
      return own == details.end() ? "" : interval_text(own->figure, own->unit);
    });
  }
  add_row_against_reference("Lowest SQNR",
                            [](Model model) { return decibel_text(model.measured.worst_sqnr_db()); });
  add_row("Size", [](Model model) { return size_text(model.bytes); });
  add_row("Latency", [](Model model) { return milliseconds_text(model.latency_ms); });
  add_row_against_reference("Grade", [](Model model) { return std::string(grade_name(model.grade)); });
  return table;
}

std::string summary_note(const Comparison& comparison) {
  return text(
      "{} samples.{} All ran in qport's runtime on this computer ({}), not on a phone; latency is for one "
      "thread.",
      comparison.samples, comparison.task.task ? " Intervals are 95%." : "", comparison.isa);
}

std::string task_text(const ChosenTask& task) {
  return text("Task: {} ({}), chosen by {}{}", task.kind, task.description(), task.chosen_by,
              task.chosen_by == "--task" ? "" : "; --task overrides it");
}

Table outputs_table(const Comparison& comparison) {
  Table table{.header = {"Output", "Model", "SQNR", "Cosine", "Largest error", "Same class", "Mean IoU"},
              .text_columns = 2};
  for (size_t index = 0; index < comparison.others().front().measured.outputs.size(); ++index) {
    for (const ModelResult& model : comparison.others()) {
      const OutputResult& output = model.measured.outputs[index];
      const std::string model_name = comparison.others().size() > 1 ? model.name : "";
      std::vector<std::string>& row = table.rows.emplace_back(
          deviation_row(output.name, model_name, output.sqnr, output.deviation.whole));
      if (output.equal) row[row.size() - 2] = text("{:.2f}%", output.equal->percent());
      if (const auto map = model.measured.task.maps.find(index); map != model.measured.task.maps.end()) {
        row[row.size() - 2] = text("{:.2f}%", map->second.same_pixels);
        row.back() = percent_text(map->second.mean_iou);
      }
      for (size_t part = 0; part < output.deviation.parts.size(); ++part) {
        const OutputPart& slice = output.deviation.parts[part];
        table.rows.push_back(deviation_row(text("  {}{}", slice.label(), slice.scores ? " scores" : ""),
                                           model_name, output.sqnr_of_parts[part],
                                           output.deviation.of_parts[part]));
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
