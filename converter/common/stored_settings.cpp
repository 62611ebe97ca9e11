#include "converter/common/stored_settings.h"

#include <array>

#include "support/json.h"

namespace qport {
namespace {

using Json = nlohmann::json;

// In the order of their enums.
constexpr std::array kStoredFits = {"stretch", "crop", "letterbox", "line"};
constexpr std::array kStoredColors = {"rgb", "bgr", "gray"};
constexpr std::array kStoredInterpolations = {"bilinear", "bicubic", "nearest"};
constexpr std::array kStoredLayouts = {"nchw", "nhwc"};
constexpr std::array kStoredTasks = {
    "classes", "boxes", "oriented_boxes", "boxes_with_masks", "boxes_with_keypoints", "mask", "text"};

// What a model with pixel input does itself is set apart, so that no app does it a second time.
constexpr const char* kBuiltIn = "built_in";

Json preprocessing_json(const Preprocessing& steps) {
  Json json = Json::object();
  put_choice(json, "resize", steps.fit, kStoredFits);
  put_choice(json, "interpolation", steps.interpolation, kStoredInterpolations);
  if (steps.crop_ratio) json["crop_ratio"] = *steps.crop_ratio;
  Json& values = steps.pixel_input ? json[kBuiltIn] : json;
  put_choice(values, "color", steps.color, kStoredColors);
  put_choice(values, "input_layout", steps.layout, kStoredLayouts);
  if (!steps.mean.empty()) values["mean"] = steps.mean;
  if (!steps.deviation.empty()) values["std"] = steps.deviation;
  return json;
}

Preprocessing read_preprocessing(const Json& json) {
  Preprocessing steps = {.pixel_input = json.contains(kBuiltIn)};
  take_choice(json, "resize", steps.fit, kStoredFits);
  take_choice(json, "interpolation", steps.interpolation, kStoredInterpolations);
  if (json.contains("crop_ratio")) steps.crop_ratio = json["crop_ratio"].get<float>();
  const Json& values = steps.pixel_input ? json[kBuiltIn] : json;
  take_choice(values, "color", steps.color, kStoredColors);
  take_choice(values, "input_layout", steps.layout, kStoredLayouts);
  if (values.contains("mean")) values["mean"].get_to(steps.mean);
  if (values.contains("std")) values["std"].get_to(steps.deviation);
  return steps;
}

}  // namespace

std::string settings_json(const Preprocessing& preprocessing, const Metadata& metadata) {
  Json json;
  json["preprocessing"] = preprocessing_json(preprocessing);
  put_choice(json, "task", metadata.task, kStoredTasks);
  if (!metadata.class_names.empty()) json["class_names"] = metadata.class_names;
  if (!metadata.alphabet.empty()) json["alphabet"] = metadata.alphabet;
  return json_text(json, kOnOneLine);
}

ShippedSettings parse_settings_json(std::string_view content) {
  return read_json(content, [](const Json& json) {
    ShippedSettings settings = {.preprocessing = read_preprocessing(json.at("preprocessing"))};
    take_choice(json, "task", settings.metadata.task, kStoredTasks);
    if (json.contains("class_names")) json["class_names"].get_to(settings.metadata.class_names);
    if (json.contains("alphabet")) json["alphabet"].get_to(settings.metadata.alphabet);
    return settings;
  });
}

}  // namespace qport
