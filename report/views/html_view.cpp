#include <numeric>

#include "evaluation/samples/preprocess.h"
#include "report/views/html.h"
#include "report/views/tables.h"
#include "report/views/views.h"
#include "support/text.h"

namespace qport {
namespace {

using html::escaped;

std::string badged(Grade grade, std::string_view word, const std::string& sentence) {
  return text("<p class={}><span class=badge>{}</span>{}</p>\n", grade_name(grade), word, escaped(sentence));
}

std::string finding_block(const Finding& finding) {
  return text("<div class=finding><p><b>Likely cause in {}.</b> {}</p><p>{} {}</p></div>\n",
              escaped(finding.model), escaped(finding.message), escaped(finding.advice),
              finding.flags.empty() ? "" : text("<code>{}</code>", escaped(finding.flags)));
}

std::string verdict_section(const Comparison& comparison) {
  std::string page =
      text("<header class={}>\n<div class=note>qport accuracy report: {} on {} samples</div>\n<h1>{}</h1>\n",
           grade_name(comparison.grade), escaped(comparison.reference().name), comparison.samples,
           escaped(comparison.verdict));
  for (const ModelResult& model : comparison.others()) {
    page += badged(model.grade, grade_name(model.grade), model.verdict);
    for (const std::string& missed : model.missed_limits) page += badged(Grade::Poor, "limit", missed + ".");
  }
  for (const Finding& finding : comparison.findings) page += finding_block(finding);
  return page + "</header>\n";
}

std::string models_section(const Comparison& comparison) {
  const std::string flags = to_flags(comparison.reference().preprocessing);
  return text(
      "<section>\n<h2>Side by side</h2>\n<p class=note>{}</p>\n{}{}<p class=note>{}{}</p>\n</section>\n",
      escaped(task_text(comparison.task)), html::table(summary_table(comparison), "summary"),
      html::table(outputs_table(comparison), "outputs"), escaped(summary_note(comparison)),
      flags.empty() ? "" : text(" Images: <code>{}</code>", escaped(flags)));
}

std::string histograms(const LayerAnalysis& analysis) {
  std::string cards;
  for (const size_t index : analysis.worst(kLayersWithHistograms)) {
    const LayerResult& layer = analysis.layers[index];
    if (!layer.histogram) continue;
    cards += text(
        R"(<figure>{3}<figcaption><b>#{0} {1}</b><span class=note>{2:.2f}% clipped</span></figcaption></figure>)"
        "\n",
        index + 1, escaped(layer.name), layer.clipped.percent(), html::histogram_chart(*layer.histogram));
  }
  if (cards.empty()) return {};
  return text(
      "<h3>Their values and ranges</h3>\n<p class=note>The float values, counted on a log scale. The shaded "
      "band is the chosen range; what lies outside it is clipped.</p>\n<div class=cards>\n{}</div>\n",
      cards);
}

std::string layers_part(const LayerAnalysis& analysis) {
  if (analysis.layers.empty()) return {};
  std::vector<size_t> all(analysis.layers.size());
  std::iota(all.begin(), all.end(), 0);
  std::string part = text(
      "<h3>Error along the network</h3>\n<p class=legend><span class=accumulated>accumulated</span>"
      "<span class=alone>caused by the layer alone</span><span class=worst>most harmful</span>"
      "<span class=clipped>clipped share</span></p>\n{}"
      "<p class=note>{} layers in running order, on {} samples. A higher mark is more error, which is a "
      "lower SQNR.</p>\n",
      html::layer_chart(analysis), all.size(), analysis.samples);
  if (const std::vector<size_t> worst = analysis.worst(kLayersWithHistograms); !worst.empty()) {
    part += text(
        "<h3>Most harmful layers</h3>\n<p class=note>At outputs: the SQNR of the worst output when only this "
        "layer is quantized, measured for those that are worst alone. Alone: the SQNR of the layer's own "
        "result, given exact inputs.</p>\n{}",
        html::table(layers_table(analysis, worst), "layers"));
  }
  return part + histograms(analysis) +
         text("<details><summary>All {} layers</summary>\n{}</details>\n", all.size(),
              html::table(layers_table(analysis, all), "layers"));
}

std::string details_section(const Preprocessing& of_reference, const ModelResult& model) {
  if (model.measured.worst_sqnr_db() >= kExactDb) return {};
  return text("<section>\n<h2>{}</h2>\n<h3>Samples that changed most</h3>\n{}{}</section>\n",
              escaped(model.name), html::sample_cards(model.changed, of_reference),
              layers_part(model.analysis));
}

}  // namespace

std::string html_view(const Comparison& comparison) {
  std::string page =
      text(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{}: {}</title>
<style>{}</style>
<main>
)",
           escaped(comparison.reference().name), escaped(comparison.verdict), html::style_sheet());
  page += verdict_section(comparison) + models_section(comparison);
  for (const ModelResult& model : comparison.others())
    page += details_section(comparison.reference().preprocessing, model);
  return page +
         "<footer>SQNR is signal to quantization noise: each 6 dB more halves the "
         "error.</footer>\n</main>\n</html>\n";
}

}  // namespace qport
