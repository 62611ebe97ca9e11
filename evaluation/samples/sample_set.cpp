#include "evaluation/samples/sample_set.h"

#include <algorithm>

#include "evaluation/samples/pairing.h"
#include "evaluation/samples/preprocess.h"
#include "support/messages.h"

namespace qport {
namespace {

std::string input_names(const Graph& model) {
  std::vector<std::string> names;
  for (const Port& port : model.inputs) names.push_back(text("'{}'", port.name));
  return join(names);
}

// A file's name may hold '=' too, so the prefix counts only when it names an input.
bool assign_by_name(const std::string& source, const Graph& model, std::vector<Path>& paths) {
  for (size_t input = 0; input < paths.size(); ++input) {
    const std::string& name = model.inputs[input].name;
    if (!source.starts_with(name + "=")) continue;
    require(paths[input].empty(), "the input '{}' is given twice", name);
    paths[input] = source.substr(name.size() + 1);
    return true;
  }
  std::error_code ignored;
  const size_t equals = source.find('=');
  require(equals == std::string::npos || std::filesystem::exists(source, ignored),
          "{} is not a file, and the model has no input '{}'; it has {}", source, source.substr(0, equals),
          input_names(model));
  return false;
}

// Bytes that need no normalization are the input already, in whatever colours it has.
bool bytes_are_pixels(const SampleOptions& options, const TensorType& input) {
  const Preprocessing& chosen = options.preprocessing;
  const auto all_equal = [](const std::vector<float>& values, float neutral) {
    return std::ranges::count(values, neutral) == std::ssize(values);
  };
  const bool normalizes = !all_equal(chosen.mean, 0) || !all_equal(chosen.deviation, 1);
  return input.dtype == DataType::F32 && (normalizes || options.preprocessing_demanded);
}

}  // namespace

std::vector<Path> assign_sources(const std::vector<std::string>& sources, const Graph& model) {
  std::vector<Path> paths(model.inputs.size());
  std::vector<Path> unnamed;
  for (const std::string& source : sources) {
    if (!assign_by_name(source, model, paths)) unnamed.emplace_back(source);
  }
  if (sources.size() == 1 && unnamed.size() == 1 && paths.size() > 1) {
    for (size_t input = 0; input < paths.size(); ++input) {
      const Path subfolder = unnamed.front() / Path(model.inputs[input].name).relative_path();
      if (is_folder(subfolder)) paths[input] = subfolder;
    }
    if (std::ranges::count(paths, Path()) == 0) return paths;
  }
  require(sources.size() == paths.size(),
          "the model has {} input(s) ({}), but {} path(s) are given; give NAME=PATH for each input, or one "
          "folder with a subfolder named for each",
          paths.size(), input_names(model), sources.size());
  auto next = unnamed.begin();
  for (Path& path : paths) {
    if (path.empty() && next != unnamed.end()) path = *next++;
  }
  return paths;
}

SampleSet::SampleSet(const Graph& model, const SampleOptions& options) {
  require(!model.inputs.empty(), "the model has no inputs, so it cannot take samples");
  std::vector<FolderListing> listings;
  for (const Path& path : assign_sources(options.sources, model))
    listings.push_back(list_samples(path, options.left_out));
  pair_by_name(listings);
  open_feeds(model, options, listings);
  prepare(model, options.preprocessing);
  require(
      has_pictures() || !options.preprocessing_demanded,
      "the image options apply to pictures and to .npy files of uint8 pixels, but {} holds the model's input "
      "as it is; leave them out, or give pixels",
      leading_feed().path_of(files().front()).string());
  listing_ = std::make_shared<const FolderListing>(listings[leader_]);
}

void SampleSet::open_feeds(const Graph& model, const SampleOptions& options,
                           const std::vector<FolderListing>& listings) {
  std::vector<TensorType> types;
  std::vector<std::vector<SampleFile>> surveys;
  stored_as_.resize(listings.size());
  for (size_t input = 0; input < listings.size(); ++input) {
    TensorType& type = types.emplace_back(model.type(model.inputs[input].tensor));
    if (options.exact && !type.layout.plain() && has_npy_extension(listings[input].files.front())) {
      stored_as_[input] = type;
      type.shape = stored_shape(type.shape, type.layout);
    }
    type.layout = {};
    surveys.push_back(survey_files(listings[input], type.shape,
                                   {options.exact, !stored_as_[input] && bytes_are_pixels(options, type),
                                    options.preprocessing.layout}));
  }
  skip_partners(surveys, listings);
  for (size_t input = 0; input < listings.size(); ++input) {
    feeds_.emplace_back(listings[input].root, std::move(surveys[input]), types[input]);
    if (feeds_.back().batches() > size()) leader_ = input;
  }
  for (size_t input = 0; input < feeds_.size(); ++input) {
    const size_t batches = feeds_[input].batches();
    require(
        batches == size() || batches == 1,
        "the input '{}' has samples for {} runs, but '{}' has them for {}; give each the same number, or one",
        model.inputs[input].name, batches, model.inputs[leader_].name, size());
  }
}

void SampleSet::prepare(const Graph& model, const Preprocessing& chosen) {
  require(model.inputs.size() == feeds_.size(), "it has {} input(s), but the samples are for {}",
          model.inputs.size(), feeds_.size());
  for (size_t input = 0; input < feeds_.size(); ++input) {
    if (stored_as_[input]) continue;
    const Port& port = model.inputs[input];
    within(text("input '{}'", port.name), [&] { feeds_[input].prepare(model.type(port.tensor), chosen); });
  }
}

SampleSet SampleSet::adapted(const Graph& model, const Preprocessing& chosen) const {
  SampleSet copy = *this;
  copy.prepare(model, chosen);
  return copy;
}

std::vector<Array> SampleSet::load(size_t index) const {
  std::vector<Array> inputs;
  for (size_t input = 0; input < feeds_.size(); ++input) {
    const Array values = feeds_[input].load(index % feeds_[input].batches());
    inputs.push_back(stored_as_[input] ? values.viewed_as(*stored_as_[input]).in_layout({}) : values);
  }
  return inputs;
}

int64_t SampleSet::rows_in(size_t index) const {
  return std::min(batch(), rows() - static_cast<int64_t>(index) * batch());
}

std::string SampleSet::row_name(int64_t row) const {
  const SampleFile& file = leading_feed().file_of(row);
  return file.rows == 1 ? file.name : text("{}[{}]", file.name, row - file.first_row);
}

std::optional<Path> SampleSet::picture_of(int64_t row) const {
  const SampleFile& file = leading_feed().file_of(row);
  return file.picture ? std::optional(leading_feed().path_of(file)) : std::nullopt;
}

bool SampleSet::has_pictures() const { return std::ranges::any_of(feeds_, &Feed::has_pictures); }

const Preprocessing& SampleSet::preprocessing() const {
  const auto with_pictures = std::ranges::find_if(feeds_, &Feed::has_pictures);
  return (with_pictures == feeds_.end() ? leading_feed() : *with_pictures).preprocessing();
}

}  // namespace qport
