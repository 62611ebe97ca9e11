#include "exporters/nnapi/model_file.h"

#include <algorithm>

#include "exporters/nnapi/validator.h"
#include "support/json.h"

namespace qport::nnapi {
namespace {

using Json = nlohmann::json;

std::span<const std::byte> part_of(const FileContent& weights, size_t offset, size_t length) {
  require(offset <= weights.bytes.size() && length <= weights.bytes.size() - offset,
          "{} bytes at {} do not lie within {}", length, offset, kWeightsFile);
  return weights.bytes.subspan(offset, length);
}

Operand read_operand(const Json& json, const FileContent& weights) {
  Operand operand = {json.at("type").get<int32_t>(), json.at("shape").get<Shape>(),
                     json.at("scale").get<float>(), json.at("zero_point").get<int32_t>()};
  check_operand(operand);
  require(operand.has_known_shape(), "an operand has the unknown shape {}", to_string(operand.shape));
  if (json.contains("value_at")) {
    operand.value =
        raw_bytes(part_of(weights, json["value_at"].get<size_t>(), operand.bytes()), weights.owner);
  }
  if (json.contains("scales_at")) {
    operand.channel_axis = normalize_axis(json.at("channel_axis").get<int64_t>(), operand.shape.size());
    const size_t length = operand.shape[operand.channel_axis] * sizeof(float);
    const std::span<const std::byte> bytes = part_of(weights, json["scales_at"].get<size_t>(), length);
    operand.channel_scales.resize(operand.shape[operand.channel_axis]);
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(operand.channel_scales)).begin());
    check_channel_scales(operand);
  }
  return operand;
}

Model parse_model(const Json& json, const FileContent& weights, int api_level) {
  require(json.at("weights_checksum").get<uint32_t>() == checksum(weights.text()),
          "the {} beside it is damaged or belongs to another export; export the model again", kWeightsFile);
  Model model;
  for (const Json& operand : json.at("operands")) model.operands.push_back(read_operand(operand, weights));
  for (const Json& entry : json.at("operations")) {
    Operation& operation = model.operations.emplace_back();
    entry.at("code").get_to(operation.code);
    entry.at("inputs").get_to(operation.inputs);
    entry.at("outputs").get_to(operation.outputs);
    entry.at("name").get_to(operation.name);
    within(text("operation '{}'", operation.name), [&] {
      check_operation(model, operation);
      check_api_level(model, operation, api_level);
    });
  }
  json.at("inputs").get_to(model.inputs);
  json.at("outputs").get_to(model.outputs);
  finish(model);
  return model;
}

}  // namespace

PackedValues pack_values(const Model& model) {
  PackedValues packed;
  for (const Operand& operand : model.operands) {
    const std::span scales = std::as_bytes(std::span(operand.channel_scales));
    packed.value_offsets.push_back(operand.value ? packed.weights.add(operand.value->bytes()) : 0);
    packed.scale_offsets.push_back(scales.empty() ? 0 : packed.weights.add(scales));
  }
  return packed;
}

std::string to_json(const Model& model, const PackedValues& values) {
  Json json;
  json["weights_checksum"] = checksum(values.weights.content());
  json["inputs"] = model.inputs;
  json["outputs"] = model.outputs;
  for (size_t i = 0; i < model.operands.size(); ++i) {
    const Operand& operand = model.operands[i];
    Json& entry = json["operands"].emplace_back();
    entry["type"] = operand.type;
    entry["shape"] = operand.shape;
    entry["scale"] = operand.scale;
    entry["zero_point"] = operand.zero_point;
    if (operand.value) entry["value_at"] = values.value_offsets[i];
    if (operand.channel_scales.empty()) continue;
    entry["channel_axis"] = operand.channel_axis;
    entry["scales_at"] = values.scale_offsets[i];
  }
  for (const Operation& operation : model.operations) {
    Json& entry = json["operations"].emplace_back();
    entry["code"] = operation.code;
    entry["inputs"] = operation.inputs;
    entry["outputs"] = operation.outputs;
    entry["name"] = operation.name;
  }
  return json_text(json, kOnOneLine);
}

Model read_model(const Path& folder, int api_level) {
  const FileContent weights = read_file(folder / kWeightsFile);
  const FileContent content = read_file(folder / kModelFile);
  return within((folder / kModelFile).string(), [&] {
    return read_json(content.text(), [&](const Json& json) { return parse_model(json, weights, api_level); });
  });
}

}  // namespace qport::nnapi
