#include "exporters/common/origins.h"

#include <map>

#include "evaluation/running/noise_inputs.h"
#include "ir/verifier.h"
#include "runtime/session.h"
#include "support/json.h"

namespace qport {
namespace {

using Fingerprint = std::pair<Shape, size_t>;

// Each list is in running order.
std::map<Fingerprint, std::vector<TensorId>> tensors_by_value(const Graph& graph,
                                                              const std::vector<Array>& inputs) {
  std::map<Fingerprint, std::vector<TensorId>> tensors;
  const Observer observer = [&](TensorId id, const Array& value) {
    const Array reals = dequantize(value).in_layout({});
    const std::string_view bytes(reinterpret_cast<const char*>(reals.bytes().data()), reals.bytes().size());
    tensors[{reals.shape(), std::hash<std::string_view>()(bytes)}].push_back(id);
  };
  Session(graph, {.observer = observer}).run(inputs);
  return tensors;
}

std::string key_of(const Node& node) { return text("{} {}", operator_label(node.op), node.name); }

// Nodes that share a key are left out.
std::map<std::string, TensorId> results_by_key(const Graph& graph) {
  std::map<std::string, int> uses;
  for (const Node& node : graph.nodes) ++uses[key_of(node)];
  std::map<std::string, TensorId> results;
  for (const Node& node : graph.nodes) {
    if (uses[key_of(node)] == 1) results[key_of(node)] = node.output;
  }
  return results;
}

std::vector<Origin> pair_origins(const Graph& written, const Graph& read_back) {
  const std::vector<Array> inputs = noise_inputs(written, NoiseSign::Positive);
  auto twins_by_value = tensors_by_value(read_back, inputs);
  std::vector<Origin> origins(read_back.tensors.size());
  for (const auto& [fingerprint, own] : tensors_by_value(written, inputs)) {
    const std::vector<TensorId>& twins = twins_by_value[fingerprint];
    if (twins.size() == own.size()) {
      for (size_t i = 0; i < own.size(); ++i) origins[twins[i]] = written.tensors[own[i]].origin;
    } else if (own.size() == 1 && !twins.empty()) {
      // One node became several, and the later ones happen to change nothing on this input.
      origins[twins.back()] = written.tensors[own[0]].origin;
    }
  }
  return origins;
}

}  // namespace

std::string trace_origins(const Graph& written, const Graph& read_back) {
  const std::vector<Origin> origins = pair_origins(written, read_back);
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [key, id] : results_by_key(read_back)) {
    const Origin& origin = origins[id];
    if (origin.name.empty()) continue;
    json[key] = {
        {"name", origin.name}, {"gains", origin.gains}, {"channels", origin.channels}, {"axis", origin.axis}};
    if (!origin.offsets.empty()) json[key]["offsets"] = origin.offsets;
  }
  return json_text(json, kOnOneLine);
}

void restore_origins(Graph& read_back, std::string_view content) {
  read_json(content, [&](const nlohmann::json& json) {
    for (const auto& [key, id] : results_by_key(read_back)) {
      if (!json.contains(key)) continue;
      Origin& origin = read_back.tensors[id].origin;
      json[key].at("name").get_to(origin.name);
      json[key].at("gains").get_to(origin.gains);
      json[key].at("channels").get_to(origin.channels);
      json[key].at("axis").get_to(origin.axis);
      origin.offsets = json[key].value("offsets", std::vector<float>());
    }
  });
  verify(read_back);
}

}  // namespace qport
