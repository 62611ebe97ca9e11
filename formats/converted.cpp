#include "formats/converted.h"

#include <algorithm>

#include "runtime/resizing.h"
#include "support/messages.h"

namespace qport {
namespace {

void keep_outputs(const std::vector<std::string>& names, Graph& graph) {
  std::vector<std::string> own;
  for (const Port& port : graph.outputs) own.push_back(port.name);
  if (names.empty() || names == own) return;
  std::vector<Port> kept;
  for (const std::string& name : names) {
    const auto port = std::ranges::find(graph.outputs, name, &Port::name);
    require(
        port != graph.outputs.end(),
        "--outputs names '{}', but a converted model has only its outputs ({}); give it when converting or "
        "quantizing the source",
        name, join(own));
    kept.push_back(*port);
  }
  if (names.front() != own.front()) graph.metadata.task.reset();
  graph.outputs = std::move(kept);
  remove_dead_code(graph);
}

void take_input_shapes(std::vector<InputShape> unused, Graph& graph) {
  std::vector<Shape> shapes;
  for (const Port& port : graph.inputs) {
    auto given = std::ranges::find(unused, port.name, &InputShape::name);
    if (given == unused.end()) given = std::ranges::find(unused, "", &InputShape::name);
    shapes.push_back(given == unused.end() ? graph.shape(port.tensor) : given->shape);
    if (given != unused.end()) unused.erase(given);
  }
  if (!unused.empty()) {
    refuse("--input-shape {} {} is for none of its inputs", unused.front().name,
           to_string(unused.front().shape));
  }
  resize_inputs(graph, shapes);
}

}  // namespace

void apply_to_converted(const ImportOptions& options, Graph& graph) {
  keep_outputs(options.outputs, graph);
  if (!options.input_shapes.empty()) take_input_shapes(options.input_shapes, graph);
}

}  // namespace qport
