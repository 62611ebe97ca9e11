#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "converter/converter.h"
#include "converter/onnx/dynamic_quantization.h"
#include "converter/onnx/element_types.h"
#include "converter/onnx/model.h"
#include "converter/onnx/operators.h"
#include "support/messages.h"

namespace qport {
namespace {

using onnx_import::Body;
using onnx_import::NodeRecord;

// The node's inputs, and the tensors that its branches read from outside themselves.
std::vector<std::string> tensors_read(const NodeRecord& node) {
  std::vector<std::string> names = node.inputs;
  for (const auto& [name, value] : node.attributes) {
    const auto* branch = std::get_if<std::shared_ptr<const Body>>(&value);
    if (branch == nullptr) continue;
    std::unordered_set<std::string> local((*branch)->inputs.begin(), (*branch)->inputs.end());
    const auto note_outer = [&](const std::vector<std::string>& read) {
      for (const std::string& tensor : read) {
        if (!local.contains(tensor)) names.push_back(tensor);
      }
    };
    for (const NodeRecord& inner : (*branch)->nodes) {
      note_outer(tensors_read(inner));
      local.insert(inner.outputs.begin(), inner.outputs.end());
    }
    note_outer((*branch)->outputs);
  }
  return names;
}

// ONNX asks for sorted nodes, but graph editors often leave them unsorted. A sorted list keeps its order.
std::vector<SourceNode> in_running_order(std::vector<SourceNode> nodes) {
  std::unordered_map<std::string, size_t> producers;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].outputs) {
      require(name.empty() || producers.emplace(name, index).second, "two nodes write the tensor '{}'", name);
    }
  }
  std::vector<std::vector<size_t>> followers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].inputs) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      followers[producer->second].push_back(index);
      ++awaited[index];
    }
    if (awaited[index] == 0) ready.push(index);
  }

  std::vector<SourceNode> sorted;
  while (!ready.empty()) {
    const size_t index = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[index]));
    for (const size_t follower : followers[index]) {
      if (--awaited[follower] == 0) ready.push(follower);
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (awaited[index] > 0) refuse("node '{}' ({}) depends on a cycle", nodes[index].name, nodes[index].type);
  }
  return sorted;
}

void refuse_blocked_layout(Importer& /*build*/) {
  refuse(
      "ONNX Runtime has rearranged this model for one processor; use the original, or save it with "
      "ORT_ENABLE_EXTENDED instead of ORT_ENABLE_ALL");
}

ShippedSettings shipped_settings(const onnx_import::Model& model) {
  ShippedSettings settings = settings_in_properties(model.properties);
  const auto takes_bytes = [&](const SourceInput& input) {
    const auto type = model.narrow_types.find(input.name);
    return type != model.narrow_types.end() &&
           onnx_import::element_type(type->second).stored == StoredType::U8 && input.shape &&
           input.shape->size() == 4;
  };
  if (settings.preprocessing == Preprocessing{} && std::ranges::any_of(model.inputs, takes_bytes)) {
    settings.preprocessing = {.mean = {0}, .deviation = {1}};
    settings.metadata.preprocessing_source = "the uint8 input";
  }
  return settings;
}

SourceModel source_model(onnx_import::Model& model) {
  std::vector<SourceNode> nodes;
  for (NodeRecord& record : model.graph.nodes) {
    SourceNode& node =
        nodes.emplace_back(SourceNode{record.name, record.type, tensors_read(record), record.outputs});
    if (record.type.starts_with("com.microsoft.nchwc.")) node.lower = refuse_blocked_layout;
    if (!onnx_import::is_supported(record.type)) continue;
    node.lower = [&record](Importer& build) {
      onnx_import::lower_node(build, record);
      record.attributes.clear();  // frees a Constant's hold on its value
    };
  }
  const auto read_weight = [&model](const std::string& name) {
    const auto weight = model.weights.extract(name);
    return weight ? std::optional(weight.mapped()()) : std::nullopt;
  };
  return {model.name,          model.inputs, in_running_order(std::move(nodes)),
          model.graph.outputs, read_weight,  shipped_settings(model)};
}

}  // namespace

Graph import_onnx(const Path& file, const ImportOptions& options) {
  onnx_import::Model model = onnx_import::read_model(file);
  return within(file.string(), [&] {
    onnx_import::inline_functions(model.graph, model.functions);
    if (onnx_import::remove_dynamic_quantization(model.graph)) {
      warn(
          "{} quantizes its activations anew in every run; it is read as a float model with its 8-bit "
          "weights, "
          "which 'qport quantize' can calibrate",
          file.string());
    }
    onnx_import::widen_narrow_arithmetic(model);
    return import_model(source_model(model), options);
  });
}

}  // namespace qport
