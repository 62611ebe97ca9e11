#include "exporters/common/manifest.h"

#include <algorithm>
#include <array>
#include <utility>

#include "exporters/common/json.h"
#include "exporters/common/origins.h"
#include "ir/builder.h"
#include "ir/verifier.h"

namespace qport {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;

// In the order of their enums.
using Names = std::span<const char* const>;
constexpr std::array kTypeNames = {"float32", "int32", "int64"};
constexpr std::array kFitNames = {"stretch", "crop", "letterbox", "line"};
constexpr std::array kColorNames = {"rgb", "bgr", "gray"};
constexpr std::array kInterpolationNames = {"bilinear", "bicubic", "nearest"};
constexpr std::array kLayoutNames = {"nchw", "nhwc"};

template <class Enum>
void put(Json& object, const char* key, const std::optional<Enum>& value, Names names) {
  if (value) object[key] = names[static_cast<size_t>(*value)];
}

template <class Enum>
Enum choice(const Json& object, const char* key, Names names) {
  const auto name = object.at(key).get<std::string>();
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "its {} is '{}', but must be one of {}", key, name, join(names));
  return static_cast<Enum>(found - names.begin());
}

template <class Enum>
void take(const Json& object, const char* key, std::optional<Enum>& value, Names names) {
  if (object.contains(key)) value = choice<Enum>(object, key, names);
}

Json preprocessing_json(const Preprocessing& steps) {
  Json json = Json::object();
  put(json, "resize", steps.fit, kFitNames);
  put(json, "color", steps.color, kColorNames);
  put(json, "interpolation", steps.interpolation, kInterpolationNames);
  put(json, "input_layout", steps.layout, kLayoutNames);
  if (!steps.mean.empty()) json["mean"] = steps.mean;
  if (!steps.deviation.empty()) json["std"] = steps.deviation;
  if (steps.crop_ratio) json["crop_ratio"] = *steps.crop_ratio;
  return json;
}

Preprocessing read_preprocessing(const Json& json) {
  Preprocessing steps;
  take(json, "resize", steps.fit, kFitNames);
  take(json, "color", steps.color, kColorNames);
  take(json, "interpolation", steps.interpolation, kInterpolationNames);
  take(json, "input_layout", steps.layout, kLayoutNames);
  if (json.contains("mean")) json["mean"].get_to(steps.mean);
  if (json.contains("std")) json["std"].get_to(steps.deviation);
  if (json.contains("crop_ratio")) steps.crop_ratio = json["crop_ratio"].get<float>();
  return steps;
}

Json ports_json(const std::vector<Manifest::Port>& ports) {
  Json list = Json::array();
  for (const Manifest::Port& port : ports) {
    Json& entry = list.emplace_back();
    entry["name"] = port.name;
    entry["shape"] = port.shape;
    put(entry, "type", std::optional(port.dtype), kTypeNames);
  }
  return list;
}

std::vector<Manifest::Port> read_ports(const Json& list) {
  std::vector<Manifest::Port> ports;
  for (const Json& entry : list) {
    ports.push_back({entry.at("name").get<std::string>(), choice<DataType>(entry, "type", kTypeNames),
                     entry.at("shape").get<Shape>()});
  }
  return ports;
}

std::vector<Manifest::Port> ports_of(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<Manifest::Port> described;
  for (const Port& port : ports) {
    const TensorType& type = graph.type(port.tensor);
    require(!type.quantized(),
            "'{}' is {}, but an export's inputs and outputs are not quantized; export the "
            "float model, or quantize it with --target",
            port.name, to_string(type));
    described.push_back({port.name, type.dtype, type.shape});
  }
  return described;
}

TensorId adapted(Builder& build, TensorId x, DataType dtype, const Shape& shape) {
  if (build.shape(x) != shape) x = build.reshape(x, shape);
  return build.type(x).dtype == dtype ? x : build.convert(x, {dtype});
}

void restore_inputs(Graph& graph, const std::vector<Manifest::Port>& ports) {
  Builder build(graph);
  std::vector<Node> body = std::exchange(graph.nodes, {});
  const std::vector<Port> inner = std::exchange(graph.inputs, {});
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorType held = build.type(inner[i].tensor);
    if (held.dtype == ports[i].dtype && held.shape == ports[i].shape) {
      graph.inputs.push_back({ports[i].name, inner[i].tensor});
      continue;
    }
    build.set_name(ports[i].name);
    adapted(build, build.input(ports[i].name, {ports[i].dtype, ports[i].shape}), held.dtype, held.shape);
    graph.nodes.back().output = inner[i].tensor;
  }
  std::ranges::move(body, std::back_inserter(graph.nodes));
}

}  // namespace

Manifest manifest_of(const Graph& graph, const TargetRules& rules) {
  return {graph.name,
          rules.name,
          rules.api_level,
          ports_of(graph, graph.inputs),
          ports_of(graph, graph.outputs),
          graph.preprocessing};
}

std::string to_json(const Manifest& manifest) {
  Json json;
  json["format"] = kFormat;
  json["model"] = manifest.model;
  json["target"] = manifest.target;
  if (manifest.api_level) json["api_level"] = *manifest.api_level;
  json["inputs"] = ports_json(manifest.inputs);
  json["outputs"] = ports_json(manifest.outputs);
  json["preprocessing"] = preprocessing_json(manifest.preprocessing);
  return json_text(json, 2);
}

Manifest parse_manifest(std::string_view content) {
  return read_json(content, [](const Json& json) {
    const int format = json.at("format").get<int>();
    require(format == kFormat, "it has format {}, and this qport reads {}; export the model again", format,
            kFormat);
    Manifest manifest = {json.at("model").get<std::string>(), json.at("target").get<std::string>()};
    if (json.contains("api_level")) manifest.api_level = json["api_level"].get<int>();
    manifest.inputs = read_ports(json.at("inputs"));
    manifest.outputs = read_ports(json.at("outputs"));
    manifest.preprocessing = read_preprocessing(json.at("preprocessing"));
    return manifest;
  });
}

Manifest read_manifest(const Path& folder) {
  const Path file = folder / kManifestFile;
  const FileContent content = read_file(file);
  return within(file.string(), [&] { return parse_manifest(content.text()); });
}

bool is_export_folder(const Path& path, std::string_view target) {
  return is_file(path / kManifestFile) && read_manifest(path).target == target;
}

Graph with_stored_origins(Graph graph, const Path& folder) {
  const Path file = folder / kOriginsFile;
  if (is_file(file)) within(file.string(), [&] { restore_origins(graph, read_file(file).text()); });
  return graph;
}

void restore_interface(Graph& graph, const Manifest& manifest) {
  require(graph.inputs.size() == manifest.inputs.size() && graph.outputs.size() == manifest.outputs.size(),
          "the model's inputs and outputs are not those that its description lists; export it again");
  restore_inputs(graph, manifest.inputs);
  Builder build(graph);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Manifest::Port& port = manifest.outputs[i];
    build.set_name(port.name);
    graph.outputs[i] = {port.name, adapted(build, graph.outputs[i].tensor, port.dtype, port.shape)};
  }
  graph.name = manifest.model;
  graph.api_level = manifest.api_level;
  graph.preprocessing = manifest.preprocessing;
  remove_dead_code(graph);
  verify(graph);
}

}  // namespace qport
