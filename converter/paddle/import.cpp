#include "converter/converter.h"
#include "converter/paddle/operators.h"
#include "converter/paddle/parameters.h"
#include "support/messages.h"

namespace qport {
namespace paddle {
namespace {

Program read_program(const Path& file) {
  const FileContent content = read_file(file);
  return within(file.string(), [&] {
    Program program =
        file.extension() == ".json" ? read_json_program(content.text()) : read_legacy_program(content.text());
    require(!program.outputs.empty(),
            "the graph has no outputs; save it with paddle.jit.save or save_inference_model");
    dequantize_before_layers(program);
    return program;
  });
}

std::vector<std::string> variables_in(const Slots& slots) {
  std::vector<std::string> variables;
  for (const auto& [slot, names] : slots) variables.insert(variables.end(), names.begin(), names.end());
  return variables;
}

void define_results(Importer& build, const Program& program, const std::vector<std::string>& names,
                    const Results& results) {
  require(names.size() <= results.size(), "it names {} results but has {}", names.size(), results.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const auto declared = program.declared_ranks.find(names[i]);
    const bool has_one_axis = declared != program.declared_ranks.end() && declared->second == 1;
    build.define(names[i],
                 has_one_axis && build.rank(results[i]) == 0 ? build.reshape(results[i], {1}) : results[i]);
  }
}

SourceNode describe_node(const Program& program, const Operation& operation) {
  SourceNode node{.type = operation.type, .inputs = variables_in(operation.inputs)};
  const OperatorRule* rule = find_rule(operation.type);
  node.outputs = rule ? results_of(*rule, operation) : variables_in(operation.outputs);
  // Operations have no names of their own.
  if (!node.outputs.empty()) node.name = node.outputs.front();
  if (rule) {
    node.lower = [&program, &operation, rule, outputs = node.outputs](Importer& build) {
      Call call(build, operation);
      define_results(build, program, outputs, rule->lower(call));
    };
  }
  return node;
}

// "inference" and "model" say less about a model than its folder does.
std::string model_name(const Path& graph) {
  const std::string stem = graph.stem().string();
  const bool generic = stem == "inference" || stem == "model" || stem == "__model__";
  return generic ? std::filesystem::absolute(graph).lexically_normal().parent_path().filename().string()
                 : stem;
}

}  // namespace
}  // namespace paddle

Graph import_paddle(const Path& path, const ImportOptions& options) {
  const paddle::ModelFiles files = paddle::find_model_files(path);
  const paddle::Program program = paddle::read_program(files.graph);
  paddle::Weights weights = paddle::read_parameters(files, program);

  SourceModel model{.name = paddle::model_name(files.graph),
                    .inputs = program.inputs,
                    .outputs = program.outputs,
                    .shipped = settings_in_paddle_folder(files.graph.parent_path())};
  for (const paddle::Operation& operation : program.operations) {
    model.nodes.push_back(paddle::describe_node(program, operation));
  }
  // A weight is handed over, so that its memory is freed as soon as a pass replaces it.
  model.read_weight = [&weights](const std::string& name) -> std::optional<Array> {
    auto entry = weights.extract(name);
    if (!entry) return std::nullopt;
    return std::move(entry.mapped());
  };
  return within(files.graph.string(), [&] { return import_model(model, options); });
}

}  // namespace qport
