#include "exporters/hiai/writer/cpp_source.h"

#include <algorithm>

#include "exporters/common/self_check.h"
#include "exporters/hiai/classes.h"
#include "exporters/hiai/hiai.h"
#include "support/messages.h"

namespace qport::hiai {
namespace {

// Compilers take very long over one huge function.
constexpr size_t kOpsPerFunction = 50;

constexpr auto kDdkTypes = std::to_array<std::pair<DataType, std::string_view>>({
    {DataType::F32, "DT_FLOAT"},
    {DataType::QS8, "DT_INT8"},
    {DataType::QU8, "DT_UINT8"},
    {DataType::I32, "DT_INT32"},
});

class SourceWriter {
 public:
  std::string statements(const Op& op) {
    if (op.value) {
      return text("  ops.push_back(constant({}, {}, weights + {}, {}));\n", string_literal(op.name),
                  description(op.value->type()), weights_.add(op.value->bytes()), op.value->bytes().size());
    }
    std::string block = text("  {{\n    hiai::op::{} op({});\n", op.type, string_literal(op.name));
    if (op.type == kData) block += text("    op.update_input_desc_x({});\n", description(op.declared));
    block += inputs(op);
    for (const auto& [name, attribute] : op.attributes) {
      block += text("    op.set_attr_{}({});\n", name, literal(attribute));
    }
    return block + "    ops.push_back(op);\n  }\n";
  }

  const WeightFile& weights() const { return weights_; }

 private:
  static std::string description(const TensorType& type) {
    return text("describe({{{}}}, ge::{})", join(type.shape), name_for(kDdkTypes, type.dtype).value());
  }

  static std::string inputs(const Op& op) {
    const std::vector<std::string_view> names = input_names(op.type);
    std::string lines = names.empty() ? text("    op.create_dynamic_input_x({});\n", op.inputs.size()) : "";
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const std::optional<Edge>& edge = op.inputs[i];
      if (!edge) continue;
      // The DDK counts such inputs from 1.
      lines += names.empty() ? text("    op.set_dynamic_input_x({}, ops[{}]);\n", i + 1, edge->op)
                             : text("    op.set_input_{}(ops[{}]);\n", names[i], edge->op);
    }
    return lines;
  }

  std::string literal(const Attribute& attribute) {
    return std::visit(
        Overloaded{[](int64_t integer) { return text("{}", integer); },
                   [](bool flag) { return text("{}", flag); }, [](float real) { return float_literal(real); },
                   [](const std::string& word) { return string_literal(word); },
                   [](const std::vector<int64_t>& list) { return text("Integers{{{}}}", join(list)); },
                   [&](const std::vector<float>& list) {
                     return text("reals(weights + {}, {})", weights_.add(std::as_bytes(std::span(list))),
                                 list.size());
                   }},
        attribute);
  }

  WeightFile weights_;
};

}  // namespace

std::vector<ExportedFile> write_cpp_sources(const Graph& graph, const Model& model,
                                            const Manifest& manifest) {
  SourceWriter writer;
  std::vector<std::string> functions;
  std::vector<std::string> calls;
  for (size_t first = 0; first < model.ops.size(); first += kOpsPerFunction) {
    std::string body;
    for (size_t i = first; i < std::min(first + kOpsPerFunction, model.ops.size()); ++i) {
      body += writer.statements(model.ops[i]);
    }
    functions.push_back(text(
        "void add_ops_from_{}(Ops& ops, const uint8_t* weights) {{\n  (void)weights;\n{}}}", first, body));
    calls.push_back(text("  add_ops_from_{}(ops, weights);", first));
  }
  std::vector<std::string> outputs;
  for (const Edge& edge : model.outputs) outputs.push_back(text("ops[{}]", edge.op));

  Fields fields = {
      {"FUNCTIONS", join(functions, "\n\n")}, {"CALLS", join(calls, "\n")}, {"OUTPUT_OPS", join(outputs)}};
  fields["SELF_CHECK"] = self_check_source(graph, "Port");
  fields.merge(interface_fields(manifest));
  fields.merge(writer.weights().fields());
  std::vector<ExportedFile> files = {{std::string(kWeightsFile), writer.weights().content()}};
  for (const char* file : {"model.cpp", "model.h", "main.cpp", "CMakeLists.txt"}) {
    files.push_back(from_template(kName, file, fields));
  }
  return files;
}

}  // namespace qport::hiai
