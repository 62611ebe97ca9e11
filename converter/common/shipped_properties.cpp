#include <yaml-cpp/yaml.h>

#include <sstream>

#include "converter/common/shipped_settings.h"
#include "converter/common/stored_settings.h"
#include "support/messages.h"

namespace qport {
namespace {

using Properties = std::map<std::string, std::string>;

std::string property(const Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  return found == properties.end() ? "" : found->second;
}

// Ultralytics writes Python's lists and dictionaries, which are YAML too.
template <class Value>
std::optional<Value> parsed_property(const Properties& properties, const std::string& key) {
  if (!properties.contains(key)) return std::nullopt;
  try {
    return YAML::Load(properties.at(key)).as<Value>();
  } catch (const YAML::Exception&) {
    return std::nullopt;  // another tool's key of the same name
  }
}

std::vector<std::string> listed_class_names(const Properties& properties) {
  if (const auto list = parsed_property<std::vector<std::string>>(properties, "names")) return *list;
  std::vector<std::string> names;
  using Numbered = std::map<size_t, std::string>;
  for (const auto& [number, name] : parsed_property<Numbered>(properties, "names").value_or(Numbered{})) {
    if (number != names.size()) return {};
    names.push_back(name);
  }
  return names;
}

std::vector<std::string> symbol_on_each_line(const std::string& lines) {
  std::vector<std::string> symbols;
  std::istringstream stream(lines);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    symbols.push_back(line);
  }
  return symbols;
}

void add_ultralytics_settings(const Properties& properties, ShippedSettings& settings) {
  const std::map<std::string, DeclaredTask> tasks = {{"classify", DeclaredTask::Classes},
                                                     {"detect", DeclaredTask::Boxes},
                                                     {"obb", DeclaredTask::OrientedBoxes},
                                                     {"segment", DeclaredTask::BoxesWithMasks},
                                                     {"pose", DeclaredTask::BoxesWithKeypoints}};
  const auto task = tasks.find(property(properties, "task"));
  if (task == tasks.end()) return;
  settings.metadata.task = task->second;
  if (const auto size = parsed_property<Shape>(properties, "imgsz"); size && size->size() == 2) {
    settings.picture_size = {size->front(), size->back()};
  }
  if (property(properties, "author") != "Ultralytics") return;

  settings.metadata.preprocessing_source = "Ultralytics' metadata";
  settings.preprocessing = {.fit = ImageFit::Letterbox, .mean = {0}, .deviation = {255}};
  const std::string description = lower_case(property(properties, "description"));
  if (task->second == DeclaredTask::Classes) {
    settings.preprocessing.fit = ImageFit::Crop;
    settings.preprocessing.crop_ratio = 1;
  } else if (description.find("detr") != std::string::npos) {
    settings.preprocessing.fit = ImageFit::Stretch;
  }
}

}  // namespace

ShippedSettings settings_in_properties(const Properties& properties) {
  if (const std::string stored = property(properties, std::string(kStoredSettingsKey)); !stored.empty()) {
    return within(text("its metadata '{}'", kStoredSettingsKey), [&] { return parse_settings_json(stored); });
  }
  ShippedSettings settings;
  settings.metadata.class_names = listed_class_names(properties);
  settings.metadata.alphabet = symbol_on_each_line(property(properties, "character"));
  if (!settings.metadata.alphabet.empty()) settings.metadata.task = DeclaredTask::Text;
  add_ultralytics_settings(properties, settings);
  return settings;
}

}  // namespace qport
