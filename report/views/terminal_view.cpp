#include <algorithm>

#include "report/views/tables.h"
#include "report/views/views.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr size_t kWorstLayers = 5;
constexpr size_t kListedSamples = 3;

std::string details_text(const ModelResult& model) {
  std::string lines;
  if (const std::vector<size_t> worst = model.analysis.worst(kWorstLayers); !worst.empty()) {
    lines += text("\nMost harmful of {} layers in {}, on {} samples\n{}", model.analysis.layers.size(),
                  model.name, model.analysis.samples, layers_table(model.analysis, worst).to_text());
  }
  if (model.measured.worst_sqnr_db() >= kExactDb) return lines;
  Table table{.header = {"Sample", "Label", "Reference", "Model", "Change", "SQNR"}, .text_columns = 5};
  for (size_t index = 0; index < std::min(model.changed.size(), kListedSamples); ++index) {
    const ChangedSample& sample = model.changed[index];
    table.rows.push_back({sample.name, sample.shown.label, sample.shown.expected, sample.shown.actual,
                          sample.shown.summary, decibel_text(sample.sqnr_db)});
  }
  return lines + text("\nMost changed samples in {}\n{}", model.name, table.to_text());
}

}  // namespace

std::string findings_text(const std::vector<Finding>& findings) {
  std::string lines = findings.empty() ? "" : "\nLikely causes\n";
  for (const Finding& finding : findings) {
    lines += text("  {}: {}\n    {}{}{}\n", finding.model, finding.message, finding.advice,
                  finding.flags.empty() ? "" : " ", finding.flags);
  }
  return lines;
}

std::string terminal_view(const Comparison& comparison) {
  std::string lines = comparison.verdict + ".\n";
  for (const ModelResult& model : comparison.others()) {
    lines += text("  {}\n", model.verdict);
    for (const std::string& missed : model.missed_limits) lines += text("  {}.\n", missed);
  }
  lines += findings_text(comparison.findings);
  lines += text("\n{}\n\n{}\n{}", task_text(comparison.task), summary_table(comparison).to_text(),
                outputs_table(comparison).to_text());
  for (const ModelResult& model : comparison.others()) {
    if (!model.analysis.layers.empty() || comparison.others().size() == 1) lines += details_text(model);
  }
  return lines + text("\n{}\n", summary_note(comparison));
}

}  // namespace qport
