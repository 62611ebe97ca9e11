// Charts are SVG with widths in percent and heights in pixels, so their text keeps its size on any screen.
#include <algorithm>
#include <cmath>

#include "report/views/html.h"
#include "support/text.h"

namespace qport::html {
namespace {

constexpr double kErrorHeight = 210;
constexpr double kClipTop = 240;
constexpr double kClipHeight = 44;
constexpr double kHistogramHeight = 84;
constexpr double kGridDb = 10;
constexpr double kQuietestDb = 70;
constexpr double kLoudestDb = -20;
constexpr size_t kMarkedLayers = 3;
constexpr double kMarkGapPercent = 7;

// Error grows upward, so SQNR falls.
struct ErrorAxis {
  double top_db = 20;
  double bottom_db = 40;

  explicit ErrorAxis(const std::vector<LayerResult>& layers) {
    for (const LayerResult& layer : layers) {
      for (const double db : {layer.alone.sqnr_db(), layer.accumulated.sqnr_db()}) {
        top_db = std::min(top_db, std::floor(std::max(db, kLoudestDb) / kGridDb) * kGridDb);
        if (db < kQuietestDb) bottom_db = std::max(bottom_db, std::ceil(db / kGridDb) * kGridDb);
      }
    }
  }

  double y(double db) const {
    return kErrorHeight * std::clamp((db - top_db) / (bottom_db - top_db), 0.0, 1.0);
  }
};

std::string grid_line(double y, const std::string& label) {
  return text(
      R"(<line class=grid x1="0" x2="100%" y1="{0:.1f}" y2="{0:.1f}"/><text class=left x="-8" y="{1:.1f}">{2}</text>)",
      y, y + 4, label);
}

// In a plot whose unit of width is one bar's place.
std::string bar(size_t place, double top, double bottom) {
  return text("M{}.12 {:.1f}h.76V{:.0f}h-.76z", place, top, bottom);
}

std::string stretched_plot(size_t places, double height, const std::string& content) {
  return text(R"(<svg height="{1}" viewBox="0 0 {0} {1}" preserveAspectRatio="none">{2}</svg>)", places,
              height, content);
}

double centre_percent(size_t place, size_t places) {
  return 100 * (static_cast<double>(place) + 0.5) / static_cast<double>(places);
}

std::string layer_plot(const LayerAnalysis& analysis, const ErrorAxis& axis, double most_clipped) {
  const std::vector<size_t> marked = analysis.worst(kMarkedLayers);
  constexpr double kBottom = kClipTop + kClipHeight;
  std::string bars;
  std::string marked_bars;
  std::string clipped;
  std::string line;
  std::string hints;
  for (size_t index = 0; index < analysis.layers.size(); ++index) {
    const LayerResult& layer = analysis.layers[index];
    (std::ranges::count(marked, index) > 0 ? marked_bars : bars) +=
        bar(index, axis.y(layer.alone.sqnr_db()), kErrorHeight);
    clipped += bar(index, kBottom - kClipHeight * layer.clipped.percent() / most_clipped, kBottom);
    line += text("{}.5,{:.1f} ", index, axis.y(layer.accumulated.sqnr_db()));
    hints += text(
        R"(<rect class=hint x="{}" width="1" height="{}"><title>#{} {}&#10;accumulated {}, alone {}, clipped {:.2f}%</title></rect>)",
        index, kBottom, index + 1, escaped(layer.name), decibel_text(layer.accumulated.sqnr_db()),
        decibel_text(layer.alone.sqnr_db()), layer.clipped.percent());
  }
  return stretched_plot(
      analysis.layers.size(), kBottom,
      text(R"(<path class=alone d="{}"/><path class=worst d="{}"/><path class=clipped d="{}"/>)"
           R"(<polyline class=accumulated points="{}"/>{})",
           bars, marked_bars, clipped, line, hints));
}

// The numbers of the most harmful layers, above their bars. Of neighbours, only the worse gets one.
std::string marks(const LayerAnalysis& analysis, const ErrorAxis& axis) {
  std::string labels;
  std::vector<double> taken;
  for (const size_t index : analysis.worst(kMarkedLayers)) {
    const double x = centre_percent(index, analysis.layers.size());
    if (std::ranges::any_of(taken, [&](double other) { return std::abs(other - x) < kMarkGapPercent; }))
      continue;
    taken.push_back(x);
    labels += text(R"(<text class=mark x="{:.2f}%" y="{:.1f}">#{}</text>)", x,
                   axis.y(analysis.layers[index].alone.sqnr_db()) - 6, index + 1);
  }
  return labels;
}

std::string layer_numbers(size_t layers) {
  constexpr size_t kMostNumbers = 7;
  size_t step = 1;
  for (size_t turn = 0; layers > step * kMostNumbers; ++turn)
    step = turn % 3 == 1 ? step * 5 / 2 : step * 2;  // 1, 2, 5, 10
  std::string labels;
  for (size_t number = step; number <= layers; number += step) {
    labels += text(R"(<text class=centre x="{:.2f}%" y="{}">{}</text>)", centre_percent(number - 1, layers),
                   kClipTop + kClipHeight + 17, number);
  }
  return labels;
}

}  // namespace

std::string layer_chart(const LayerAnalysis& analysis) {
  const ErrorAxis axis(analysis.layers);
  std::string grid;
  for (int line = 0; axis.top_db + line * kGridDb <= axis.bottom_db; ++line) {
    const double db = axis.top_db + line * kGridDb;
    grid += grid_line(axis.y(db), text("{:.0f} dB", db + 0));
  }
  double most_clipped = 1;
  for (const LayerResult& layer : analysis.layers)
    most_clipped = std::max(most_clipped, std::ceil(layer.clipped.percent()));
  grid += grid_line(kClipTop, text("{:.0f}%", most_clipped)) + grid_line(kClipTop + kClipHeight, "0%");
  return text(
      R"(<svg class="chart layers" height="{}" role="img" aria-label="Error of each layer">{}{}{}{}</svg>)"
      "\n",
      kClipTop + kClipHeight + 22, grid, layer_plot(analysis, axis, most_clipped), marks(analysis, axis),
      layer_numbers(analysis.layers.size()));
}

std::string histogram_chart(const RangeHistogram& histogram) {
  constexpr size_t kBins = RangeHistogram::kBins;
  const double tallest =
      std::log1p(static_cast<double>(std::max<int64_t>(std::ranges::max(histogram.counts), 1)));
  std::string inside;
  std::string outside;
  for (size_t bin = 0; bin < kBins; ++bin) {
    const double height = kHistogramHeight * std::log1p(static_cast<double>(histogram.counts[bin])) / tallest;
    if (height > 0)
      (bin >= kBins / 4 && bin < kBins * 3 / 4 ? inside : outside) +=
          bar(bin, kHistogramHeight - height, kHistogramHeight);
  }
  const auto limit = [&](int percent, float value, std::string_view word) {
    return text(R"(<text class=centre x="{}%" y="{}">{}</text>)", percent, kHistogramHeight + 16,
                histogram.per_channel ? std::string(word) : text("{:.3g}", value));
  };
  return text(
      R"(<svg class=chart height="{}" role="img" aria-label="Values against the chosen range">)"
      R"(<rect class=range x="25%" width="50%" height="{}"/>{}{}{}{}</svg>)",
      kHistogramHeight + 20, kHistogramHeight, grid_line(kHistogramHeight, ""),
      stretched_plot(kBins, kHistogramHeight,
                     text(R"(<path class=inside d="{}"/><path class=clipped d="{}"/>)", inside, outside)),
      limit(25, histogram.lowest, "channel's low"), limit(75, histogram.highest, "channel's high"));
}

}  // namespace qport::html
