// How the image options on the command line combine with the preprocessing that a model brings.
#include <algorithm>

#include "apps/commands.h"
#include "evaluation/samples/preprocess.h"
#include "support/messages.h"

namespace qport {
namespace {

// Training code gives these for pixels in 0..1, and some runtimes give the std as its reciprocal.
void require_scale_of_pixels(const Preprocessing& flags) {
  const auto are_fractions = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return value >= 0 && value < 1; }) &&
           std::ranges::any_of(values, [](float value) { return value > 0; });
  };
  std::vector<std::string> meant;
  for (auto [flag, values] : {std::pair{"--mean", flags.mean}, {"--std", flags.deviation}}) {
    if (!are_fractions(values)) continue;
    std::vector<std::string> scaled;
    for (const float value : values) scaled.push_back(text("{:.6g}", value * 255));
    meant.push_back(text("{} {}", flag, join(scaled, ",")));
  }
  require(
      meant.empty(),
      "--mean and --std apply to pixels in 0..255, but these values are for pixels in 0..1; multiply them by "
      "255: {}",
      join(meant, " "));
}

}  // namespace

bool Request::has_image_options() const { return imagenet_preset || preprocessing != Preprocessing{}; }

Preprocessing Request::preprocessing_over(Preprocessing remembered) const {
  require_scale_of_pixels(preprocessing);
  // A mean and a std belong to their colours.
  if (preprocessing.color &&
      (preprocessing.color == ColorOrder::Bgr) != (remembered.color == ColorOrder::Bgr)) {
    std::ranges::reverse(remembered.mean);
    std::ranges::reverse(remembered.deviation);
  }
  if (!imagenet_preset) return overlay(preprocessing, remembered);
  const Preprocessing preset = qport::imagenet_preset(preprocessing.color.value_or(ColorOrder::Rgb));
  return overlay(overlay(preprocessing, preset), remembered);
}

Preprocessing Request::preprocessing_for(const Graph& model) const {
  const std::string& source = model.metadata.preprocessing_source;
  Preprocessing own = model.preprocessing;
  if (source.empty()) return preprocessing_over(own);

  // "--std 255" means a mean of 0 to someone who does not know that the model brings another.
  if (!preprocessing.mean.empty() || !preprocessing.deviation.empty()) own.mean = own.deviation = {};
  const Preprocessing chosen = preprocessing_over(own);
  if (chosen != preprocessing_over({})) {
    inform("pictures are prepared as {} says{}: {}", source,
           has_image_options() ? ", but for the options given" : "", to_flags(chosen));
  }
  return chosen;
}

void Request::record_preprocessing(const Preprocessing& used, Graph& model) const {
  model.preprocessing = used;
  if (has_image_options()) model.metadata.preprocessing_source.clear();
}

}  // namespace qport
