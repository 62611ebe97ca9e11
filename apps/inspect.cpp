#include <map>

#include "apps/commands.h"
#include "apps/models.h"
#include "evaluation/running/latency.h"
#include "evaluation/samples/preprocess.h"
#include "ir/attributes.h"
#include "report/views/figures.h"
#include "report/views/views.h"
#include "support/text.h"

namespace qport {
namespace {

std::string type_text(const TensorType& type) {
  return to_string(type) + (type.layout.plain()
                                ? ""
                                : text(", stored as {}", to_string(stored_shape(type.shape, type.layout))));
}

std::string scale_text(const TensorType& type) {
  if (!type.quantized()) return {};
  return type.quant.per_channel() ? "per channel"
                                  : text("{:.4g}, {}", type.quant.scale, type.quant.zero_point(0));
}

Json tensor_json(const std::string& name, const TensorType& type) {
  const bool one_scale = type.quantized() && !type.quant.per_channel();
  return Json::object({{"name", name},
                       {"type", info(type.dtype).name},
                       {"shape", type.shape},
                       {"layout", type.layout.plain() ? Json() : Json(to_string(type.layout))},
                       {"scale", one_scale ? Json(type.quant.scale) : Json()},
                       {"zero_point", one_scale ? Json(type.quant.zero_point(0)) : Json()},
                       {"per_channel", type.quantized() && !one_scale}});
}

// "ConvBias+Clamp"
std::string fused_label(const Node& node) {
  const Function* activation = activation_of(node.op);
  return operator_label(node.op) + (node.has_residual() ? "+Add" : "") +
         (activation != nullptr && !activation->is_identity() ? text("+{}", function_name(activation->kind))
                                                              : "");
}

std::string layers_text(const Graph& graph) {
  Table table{.header = {"Node", "Operator", "Result", "Scale, zero", "Filter", "MACs"}, .text_columns = 5};
  for (const Node& node : graph.nodes) {
    const int64_t work = multiply_accumulates(graph, node);
    table.rows.push_back({node.name, fused_label(node), to_string(graph.type(node.output)),
                          scale_text(graph.type(node.output)),
                          is_layer(node.op) ? to_string(graph.type(node.inputs[kFilter])) : "",
                          work > 0 ? count_text(work) : ""});
  }
  return table.to_text();
}

Json layer_json(const Graph& graph, const Node& node) {
  const auto described = [&](TensorId id) { return tensor_json(graph.tensors[id].name, graph.type(id)); };
  Json attributes = Json::object({});
  for (const Attribute& attribute : attributes_of(node.op)) {
    attributes.set(attribute.name.c_str(),
                   attribute.reals.empty() ? Json(attribute.integers) : Json(attribute.reals));
  }
  return Json::object({{"name", node.name},
                       {"operator", operator_label(node.op)},
                       {"attributes", attributes},
                       {"inputs", Json::array(node.inputs, described)},
                       {"output", described(node.output)},
                       {"macs", multiply_accumulates(graph, node)}});
}

std::map<std::string, int> count_operators(const Graph& graph) {
  std::map<std::string, int> counts;
  for (const Node& node : graph.nodes) ++counts[operator_label(node.op)];
  return counts;
}

std::string summary_text(const Path& path, const Model& model) {
  const Graph& graph = model.graph;
  Table table{.header = {"", ""}, .text_columns = 2};
  const auto add = [&](std::string title, std::string value) {
    table.rows.push_back({std::move(title), std::move(value)});
  };
  add("Target", graph.target + (graph.api_level ? text(", API level {}", *graph.api_level) : ""));
  for (const Port& port : graph.inputs)
    add("Input", text("{}  {}", port.name, type_text(graph.type(port.tensor))));
  for (const Port& port : graph.outputs)
    add("Output", text("{}  {}", port.name, type_text(graph.type(port.tensor))));
  if (graph.preprocessing != Preprocessing{})
    add("Images", to_flags(graph.preprocessing) + (graph.preprocessing.pixel_input ? " --pixel-input" : ""));
  add("Weights", size_text(constant_bytes(graph)));
  add("MACs", count_text(total_multiply_accumulates(graph)));
  std::vector<std::string> operators;
  for (const auto& [label, count] : count_operators(graph)) operators.push_back(text("{} {}", count, label));
  add("Nodes", text("{}: {}", graph.nodes.size(), join(operators)));
  return text("{}: {}, {}, {}\n{}", path.string(), model.format->name, describe_precision(graph),
              size_text(model.bytes), table.to_text());
}

}  // namespace

Outcome inspect_command(const Request& request) {
  const Model model = open_model(request.model, request.import);
  const Graph& graph = model.graph;
  const auto port_json = [&](const Port& port) { return tensor_json(port.name, graph.type(port.tensor)); };
  Json operators = Json::object({});
  for (const auto& [label, count] : count_operators(graph)) operators.set(label.c_str(), count);
  Outcome outcome{summary_text(request.model, model),
                  Json::object({{"format", model.format->name},
                                {"target", graph.target},
                                {"api_level", graph.api_level},
                                {"precision", describe_precision(graph)},
                                {"bytes", model.bytes},
                                {"weight_bytes", constant_bytes(graph)},
                                {"macs", total_multiply_accumulates(graph)},
                                {"inputs", Json::array(graph.inputs, port_json)},
                                {"outputs", Json::array(graph.outputs, port_json)},
                                {"preprocessing", json_view(graph.preprocessing)},
                                {"operators", operators}})};
  if (request.layers) {
    outcome.text += "\n" + layers_text(graph);
    outcome.json.set("layers",
                     Json::array(graph.nodes, [&](const Node& node) { return layer_json(graph, node); }));
  }
  return outcome;
}

}  // namespace qport
