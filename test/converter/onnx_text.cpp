#include "test/converter/onnx_text.h"

#include <onnx/defs/parser.h>

#include <stdexcept>

#include "runtime/reference/reference.h"
#include "test/common/helpers.h"

namespace qport::test {

std::string onnx_bytes(const std::string& graph, int opset) {
  const std::string source =
      text(R"(<ir_version: 8, opset_import: ["" : {}, "com.microsoft" : 1, "local" : 1]> {})", opset, graph);
  onnx::ModelProto model;
  const onnx::Common::Status status = onnx::OnnxParser::Parse(model, source.c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  return model.SerializeAsString();
}

Graph import_bytes(const std::string& bytes, const ImportOptions& options) {
  const ScratchFolder folder;
  write_file(folder / "model.onnx", bytes);
  return import_onnx(folder / "model.onnx", options);
}

Graph import_text(const std::string& graph, int opset, const ImportOptions& options) {
  return import_bytes(onnx_bytes(graph, opset), options);
}

std::string weight(const std::string& name, const Array& floats) {
  std::vector<std::string> values;
  for (const float value : floats.values<float>()) values.push_back(text("{:.12f}", value));
  return text("float{} {} = {{{}}}", to_string(floats.shape()), name, join(values));
}

Floats run_on(const Graph& graph, const Floats& input) {
  const Array array = Array::floats(graph.shape(graph.inputs[0].tensor), input);
  return to_floats(reference::run(graph, {&array, 1})[0]);
}

std::vector<Array> random_inputs(const Graph& graph) {
  Random random(7);
  std::vector<Array> inputs;
  for (const Port& port : graph.inputs) inputs.push_back(random.floats(graph.shape(port.tensor), -4, 4));
  return inputs;
}

std::string labels(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) names.push_back(operator_label(node.op));
  return join(names, " ");
}

}  // namespace qport::test
