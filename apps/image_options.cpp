// How the image options on the command line combine with the preprocessing that a model brings.
#include <algorithm>

#include "apps/commands.h"
#include "apps/io_layout.h"
#include "evaluation/samples/preprocess.h"
#include "ir/pixel_input.h"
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

// Either list may give one value for all channels.
bool same_for_each_channel(const std::vector<float>& first, const std::vector<float>& second) {
  if (first.empty() || second.empty()) return first == second;
  for (size_t c = 0; c < std::max(first.size(), second.size()); ++c) {
    if (first[c % first.size()] != second[c % second.size()]) return false;
  }
  return true;
}

void require_as_built_in(const Preprocessing& chosen, const Preprocessing& built_in) {
  require(chosen.color == built_in.color && chosen.layout == built_in.layout &&
              same_for_each_channel(chosen.mean, built_in.mean) &&
              same_for_each_channel(chosen.deviation, built_in.deviation),
          "the model takes pixels, and has {} built in; leave out the options that differ, or make it again "
          "from its source",
          to_flags({.color = built_in.color,
                    .layout = built_in.layout,
                    .mean = built_in.mean,
                    .deviation = built_in.deviation}));
}

}  // namespace

bool Request::has_image_options() const { return imagenet_preset || preprocessing != Preprocessing{}; }

Preprocessing Request::preprocessing_over(Preprocessing remembered) const {
  require_scale_of_pixels(preprocessing);
  const Preprocessing own = remembered;
  // A mean and a std belong to their colours.
  if (preprocessing.color &&
      (preprocessing.color == ColorOrder::Bgr) != (remembered.color == ColorOrder::Bgr)) {
    std::ranges::reverse(remembered.mean);
    std::ranges::reverse(remembered.deviation);
  }
  const Preprocessing preset = imagenet_preset
                                   ? qport::imagenet_preset(preprocessing.color.value_or(ColorOrder::Rgb))
                                   : Preprocessing{};
  Preprocessing chosen = overlay(overlay(preprocessing, preset), remembered);
  if (own.pixel_input) require_as_built_in(chosen, own);
  return chosen;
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

void Request::build_in_preprocessing(Graph& model) const {
  Preprocessing& steps = model.preprocessing;
  if (!pixel_input || steps.pixel_input) return;
  require(
      !steps.mean.empty() || !steps.deviation.empty(),
      "--pixel-input builds the normalization into the model, which does not say what it is; give --preset, "
      "or --mean and --std");
  const auto picture = std::ranges::find_if(model.inputs, [&](const Port& port) {
    const TensorType& type = model.type(port.tensor);
    return (type.dtype == DataType::F32 || type.quantized()) && image_layout(type.shape, steps.layout);
  });
  require(picture != model.inputs.end(),
          "--pixel-input needs an input that takes pictures as real numbers, with four axes and one or three "
          "channels, and the model has none");
  steps = resolve_preprocessing(steps, model.shape(picture->tensor));
  set_io_layout(model, {});
  add_pixel_input(model);
}

}  // namespace qport
