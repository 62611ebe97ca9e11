#include "exporters/common/manifest.h"

#include <algorithm>
#include <array>
#include <utility>

#include "converter/common/stored_settings.h"
#include "exporters/common/correspondence.h"
#include "exporters/common/origins.h"
#include "ir/builder.h"
#include "ir/pixel_input.h"
#include "ir/verifier.h"
#include "support/json.h"

namespace qport {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;

constexpr auto kPortTypes = std::to_array<std::pair<DataType, std::string_view>>({
    {DataType::F32, "float32"},
    {DataType::I32, "int32"},
    {DataType::I64, "int64"},
    {DataType::QU8, "uint8"},
});

Json ports_json(const std::vector<Manifest::Port>& ports) {
  Json list = Json::array();
  for (const Manifest::Port& port : ports) {
    Json& entry = list.emplace_back();
    entry["name"] = port.name;
    entry["shape"] = port.shape;
    entry["type"] = name_for(kPortTypes, port.dtype).value();
  }
  return list;
}

std::vector<Manifest::Port> read_ports(const Json& list) {
  std::vector<Manifest::Port> ports;
  for (const Json& entry : list) {
    const auto type = entry.at("type").get<std::string>();
    const std::optional<DataType> dtype = kind_for(kPortTypes, std::string_view(type));
    if (!dtype) refuse("its type '{}' is not one that a port can have", type);
    ports.push_back({entry.at("name").get<std::string>(), *dtype, entry.at("shape").get<Shape>()});
  }
  return ports;
}

std::vector<Manifest::Port> ports_of(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<Manifest::Port> described;
  for (const Port& port : ports) {
    const TensorType& type = graph.type(port.tensor);
    require(!type.quantized() || is_pixel_port(graph, port.tensor),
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
    // A reader may spell out the zero point of pixels, which the model leaves out.
    if (same_encoding(held, {DataType::QU8, held.shape})) graph.tensors[inner[i].tensor].type.quant = {};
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
          graph.preprocessing,
          graph.metadata};
}

std::string to_json(const Manifest& manifest) {
  Json json = Json::parse(settings_json(manifest.preprocessing, manifest.metadata));
  json["format"] = kFormat;
  json["model"] = manifest.model;
  json["target"] = manifest.target;
  if (manifest.api_level) json["api_level"] = *manifest.api_level;
  json["inputs"] = ports_json(manifest.inputs);
  json["outputs"] = ports_json(manifest.outputs);
  return json_text(json, 2);
}

Manifest parse_manifest(std::string_view content) {
  return read_json(content, [&](const Json& json) {
    const int format = json.at("format").get<int>();
    require(format == kFormat, "it has format {}, and this qport reads {}; export the model again", format,
            kFormat);
    Manifest manifest = {json.at("model").get<std::string>(), json.at("target").get<std::string>()};
    if (json.contains("api_level")) manifest.api_level = json["api_level"].get<int>();
    manifest.inputs = read_ports(json.at("inputs"));
    manifest.outputs = read_ports(json.at("outputs"));
    ShippedSettings settings = parse_settings_json(content);
    manifest.preprocessing = std::move(settings.preprocessing);
    manifest.metadata = std::move(settings.metadata);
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
  graph.metadata = manifest.metadata;
  remove_dead_code(graph);
  verify(graph);
}

}  // namespace qport
