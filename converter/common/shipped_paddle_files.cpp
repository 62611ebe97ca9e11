#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>

#include "converter/common/shipped_settings.h"
#include "support/messages.h"

namespace qport {
namespace {

using Yaml = YAML::Node;

// A null node where a key is missing, at any depth.
Yaml entry(const Yaml& map, const std::string& key) { return map.IsMap() && map[key] ? map[key] : Yaml(); }

template <class Value>
Value setting(const Yaml& map, const std::string& key, Value otherwise) {
  const Yaml value = entry(map, key);
  return value.IsNull() ? otherwise : value.as<Value>();
}

template <class Number>
std::vector<Number> one_or_more(const Yaml& value) {
  if (value.IsNull()) return {};
  return value.IsSequence() ? value.as<std::vector<Number>>() : std::vector{value.as<Number>()};
}

// A number, or a Python quotient such as "1./255.".
double number_or_quotient(const std::string& written) {
  const size_t slash = written.find('/');
  const auto number = [](const std::string& digits) { return YAML::Load(digits).as<double>(); };
  if (slash == std::string::npos) return number(written);
  return number(written.substr(0, slash)) / number(written.substr(slash + 1));
}

// Follows the steps that a Paddle toolkit lists, and refuses one that qport's preprocessing cannot equal.
class PaddleSteps {
 public:
  explicit PaddleSteps(DeclaredTask task) : task_(task) {}

  void follow(const std::string& name, const Yaml& step) {
    static const std::set<std::string> kLeavePixelsAlone = {"ToCHWImage", "KeepKeys", "PadStride", "Pad"};
    if (name == "DecodeImage") {
      if (setting<std::string>(step, "img_mode", "RGB") == "BGR") steps_.color = ColorOrder::Bgr;
    } else if (name == "Permute") {
      require(!setting(step, "to_bgr", false), "its step Permute has to_bgr");
    } else if (name == "Resize" || name == "ResizeImage" || name == "LetterBoxResize") {
      resize(name, step);
    } else if (name == "CropImage") {
      crop(step);
    } else if (name == "RecResizeImg" || name == "ClsResizeImg") {
      fit_line(step);
    } else if (name == "DetResizeForTest") {
      steps_.fit = ImageFit::Stretch;
    } else if (name == "NormalizeImage" || name == "Normalize") {
      normalize(step);
    } else {
      require(kLeavePixelsAlone.contains(name) || name.ends_with("LabelEncode"), "it has the step {}", name);
    }
  }

  const Preprocessing& preprocessing() const { return steps_; }
  std::optional<Size2> picture_size() const { return size_; }

 private:
  // PaddleDetection gives the height first, and the other toolkits the width.
  void take_size(const Yaml& value) {
    const Shape sides = one_or_more<int64_t>(value);
    if (sides.empty()) return;
    size_ = {sides.back(), sides.front()};
    if (task_ == DeclaredTask::Boxes) std::swap(size_->height, size_->width);
  }

  void resize(const std::string& name, const Yaml& step) {
    const bool in_proportion = name == "LetterBoxResize" || setting(step, "keep_ratio", false);
    steps_.fit = in_proportion ? ImageFit::Letterbox : ImageFit::Stretch;
    take_size(entry(step, name == "ResizeImage" ? "size" : "target_size"));
    if (const Yaml side = entry(step, "resize_short"); !side.IsNull()) short_side_ = side.as<float>();

    // By name, or by OpenCV's number.
    const std::string method =
        lower_case(setting(step, "interpolation", setting<std::string>(step, "interp", "")));
    if (method == "nearest" || method == "0") steps_.interpolation = Interpolation::Nearest;
    if (method.ends_with("cubic") || method == "2") steps_.interpolation = Interpolation::Bicubic;
  }

  void crop(const Yaml& step) {
    const std::optional<Size2> before = size_;
    take_size(entry(step, "size"));
    require(size_.has_value(), "its step CropImage has no size");
    if (before == size_) return;
    require(short_side_.has_value(), "it crops a picture that was stretched");
    steps_.fit = ImageFit::Crop;
    steps_.crop_ratio = static_cast<float>(std::min(size_->height, size_->width)) / *short_side_;
  }

  // These steps also scale to -1..1.
  void fit_line(const Yaml& step) {
    const Shape shape = one_or_more<int64_t>(entry(step, "image_shape"));
    if (shape.size() == 3) size_ = {shape[1], shape[2]};
    steps_.fit = setting(step, "padding", true) ? ImageFit::Line : ImageFit::Stretch;
    steps_.mean = steps_.deviation = {127.5F};
  }

  // Paddle's mean and std apply after the pixels are scaled; ours apply to 0..255.
  void normalize(const Yaml& step) {
    const double scale = setting(step, "is_scale", true)
                             ? number_or_quotient(setting<std::string>(step, "scale", "1/255"))
                             : 1;
    const bool shifts = setting<std::string>(step, "norm_type", "mean_std") == "mean_std";
    const auto on_pixels = [&](const std::string& key, double neutral) {
      std::vector<double> values = shifts ? one_or_more<double>(entry(step, key)) : std::vector{neutral};
      constexpr double kPaddleSegDefault = 0.5;
      if (values.empty() && task_ == DeclaredTask::Mask) values = {kPaddleSegDefault};
      require(!values.empty(), "its normalization has no {}", key);
      std::vector<float> scaled;
      scaled.reserve(values.size());
      for (const double value : values) scaled.push_back(static_cast<float>(value / scale));
      return scaled;
    };
    steps_.mean = on_pixels("mean", 0);
    steps_.deviation = on_pixels("std", 1);
  }

  DeclaredTask task_;
  Preprocessing steps_ = {.mean = {0}, .deviation = {1}};
  std::optional<Size2> size_;
  std::optional<float> short_side_;
};

Metadata declared_metadata(const Yaml& root) {
  using Words = std::vector<std::string>;
  const Yaml after = entry(root, "PostProcess");
  const auto decoder = setting<std::string>(after, "name", "");
  if (decoder == "CTCLabelDecode") {
    Words alphabet;
    // A bare "~" is YAML's null.
    for (const Yaml& symbol : entry(after, "character_dict"))
      alphabet.push_back(symbol.IsNull() ? "~" : symbol.as<std::string>());
    return {.task = DeclaredTask::Text, .alphabet = alphabet};
  }
  if (const Yaml top = entry(after, "Topk"); !top.IsNull())
    return {DeclaredTask::Classes, setting(top, "label_list", Words{})};
  if (decoder == "ClsPostProcess") return {DeclaredTask::Classes, setting(after, "label_list", Words{})};
  if (decoder == "DBPostProcess" || !entry(root, "Deploy").IsNull()) return {DeclaredTask::Mask};
  if (!entry(root, "arch").IsNull()) return {DeclaredTask::Boxes, setting(root, "label_list", Words{})};
  return {};
}

// A step is {type: NAME, ...} or {NAME: {...}}.
void add_listed_steps(const Yaml& root, ShippedSettings& settings) {
  for (const Yaml& list : {entry(entry(root, "PreProcess"), "transform_ops"), entry(root, "Preprocess"),
                           entry(entry(root, "Deploy"), "transforms")}) {
    if (!list.IsSequence()) continue;
    PaddleSteps steps(settings.metadata.task.value_or(DeclaredTask::Classes));
    for (const Yaml& step : list) {
      require(step.IsMap() && step.size() > 0, "one of its steps has no name");
      const bool typed = !entry(step, "type").IsNull();
      steps.follow((typed ? step["type"] : step.begin()->first).as<std::string>(),
                   typed ? step : step.begin()->second);
    }
    settings.preprocessing = steps.preprocessing();
    settings.picture_size = steps.picture_size();
    return;
  }
}

}  // namespace

ShippedSettings settings_in_paddle_folder(const Path& folder) {
  constexpr auto kNames = std::to_array({"inference.yml", "infer_cfg.yml", "deploy.yaml"});
  const auto name = std::ranges::find_if(kNames, [&](const char* file) { return is_file(folder / file); });
  ShippedSettings settings;
  if (name == kNames.end()) return settings;
  const Path file = folder / *name;
  const FileContent content = read_file(file);
  try {
    const Yaml root = YAML::Load(std::string(content.text()));
    settings.metadata = declared_metadata(root);
    add_listed_steps(root, settings);
  } catch (const std::runtime_error& error) {  // the library's, or a refusal
    warn("the preprocessing in {} is not used: {}", file.string(), error.what());
  }
  if (settings.preprocessing != Preprocessing{}) settings.metadata.preprocessing_source = *name;
  return settings;
}

}  // namespace qport
