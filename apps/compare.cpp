#include <algorithm>

#include "apps/commands.h"
#include "apps/models.h"
#include "evaluation/samples/preprocess.h"
#include "ir/pixel_input.h"
#include "report/views/views.h"
#include "support/messages.h"

namespace qport {
namespace {

// Unless sizes are given, a source model takes those that a converted one was made for, if it can.
Model open_source(const Path& path, const Request& request, const Graph* converted) {
  if (converted != nullptr && request.import.input_shapes.empty()) {
    ImportOptions borrowed = request.import;
    for (const Port& port : converted->inputs)
      borrowed.input_shapes.push_back({.shape = converted->shape(port.tensor)});
    try {
      return open_model(path, borrowed);
    } catch (const Refusal&) {
      return open_model(path, request.import);
    }
  }
  return open_model_for(path, request.import, request.samples);
}

// The first .qpm, or failing that, the first export. Null when there is neither.
const Graph* first_converted(const std::vector<Model>& models) {
  auto found = std::ranges::find(models, &format_for_target(kNativeTarget), &Model::format);
  if (found == models.end())
    found = std::ranges::find_if(models, [](const Model& model) { return model.format != nullptr; });
  return found == models.end() ? nullptr : &found->graph;
}

// A model that takes pixels gets the way back to them in front, so that all can be fed alike.
Model fed_like_its_source(Model model, const Request& request) {
  if (!model.graph.preprocessing.pixel_input) return model;
  request.preprocessing_over(model.graph.preprocessing);  // refuses options that contradict it
  add_source_input(model.graph);
  return model;
}

std::vector<Model> open_models(const std::vector<Path>& paths, const Request& request) {
  std::vector<Model> models(paths.size());
  for (size_t index = 0; index < paths.size(); ++index) {
    if (format_of(paths[index]).is_source) continue;
    models[index] = fed_like_its_source(open_model(paths[index], request.import), request);
  }
  // The reference comes last, since an export in a source's format has sizes to lend too.
  for (size_t index = paths.size(); index-- > 0;) {
    if (models[index].format) continue;
    models[index] = fed_like_its_source(open_source(paths[index], request, first_converted(models)), request);
  }
  return models;
}

// The file's name alone, unless two models share it.
std::string short_name(const Path& path, const std::vector<Path>& paths) {
  const auto last_part = [](const Path& of) {
    return of.has_filename() ? of.filename() : of.parent_path().filename();
  };
  return std::ranges::count(paths, last_part(path), last_part) == 1 ? last_part(path) : path;
}

bool has_chosen_preprocessing(const Model& model) {
  return model.graph.preprocessing != Preprocessing{} && model.graph.metadata.preprocessing_source.empty();
}

// What someone chose for one model comes before what a framework shipped with another.
const Graph& preprocessing_lender(const std::vector<Model>& models) {
  auto found = std::ranges::find_if(models, has_chosen_preprocessing);
  if (found == models.end()) {
    found = std::ranges::find_if(
        models, [](const Model& model) { return model.graph.preprocessing != Preprocessing{}; });
  }
  return found == models.end() ? models.front().graph : found->graph;
}

ModelForm form_of(const Format& format) {
  if (format.is_source) return ModelForm::Source;
  return &format == &format_for_target(kNativeTarget) ? ModelForm::Native : ModelForm::Export;
}

std::vector<ComparedModel> prepare_models(const std::vector<Path>& paths, const Request& request) {
  std::vector<Model> models = open_models(paths, request);
  for (Model& other : std::span(models).subspan(1)) order_ports_like(models.front().graph, other.graph);
  const Graph& lender = preprocessing_lender(models);
  const auto preprocessing_of = [&](const Model& model) {
    if (!has_chosen_preprocessing(model)) return request.preprocessing_for(lender);
    return request.preprocessing_over(overlay(model.graph.preprocessing, lender.preprocessing));
  };
  const SampleSet samples(models.front().graph, {.sources = request.samples,
                                                 .preprocessing = preprocessing_of(models.front()),
                                                 .preprocessing_demanded = request.has_image_options()});
  std::vector<Preprocessing> chosen;  // before the lender's graph is moved
  std::ranges::transform(models, std::back_inserter(chosen), preprocessing_of);
  std::vector<ComparedModel> compared;
  for (size_t index = 0; index < models.size(); ++index) {
    Model& model = models[index];
    SampleSet own =
        within(paths[index].string(), [&] { return samples.adapted(model.graph, chosen[index]); });
    compared.push_back({short_name(paths[index], paths), std::string(model.format->name),
                        form_of(*model.format), model.bytes, std::move(model.graph), std::move(own)});
  }
  return compared;
}

}  // namespace

Outcome compare_command(const Request& request) {
  std::vector<Path> paths = {request.model};
  paths.insert(paths.end(), request.other_models.begin(), request.other_models.end());
  if (request.report) check_output_file(*request.report);
  const Comparison comparison =
      compare_models(prepare_models(paths, request), {request.limits, request.task, request.isa});
  Outcome outcome{terminal_view(comparison), json_view(comparison)};
  if (request.report) {
    write_file(*request.report, html_view(comparison));
    outcome.text += text("Wrote {}\n", request.report->string());
  }
  for (const ModelResult& model : comparison.others()) {
    outcome.shortfalls.insert(outcome.shortfalls.end(), model.missed_limits.begin(),
                              model.missed_limits.end());
  }
  return outcome;
}

}  // namespace qport
