#include <algorithm>
#include <utility>

#include "converter/onnx/model.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::onnx_import {
namespace {

// What names mean inside one call. The main graph has no prefix, and so keeps its names.
struct Scope {
  std::string prefix;
  std::map<std::string, std::string> arguments;
  AttributeMap attributes;
  int depth = 0;

  std::string renamed(const std::string& name) const {
    if (name.empty()) return name;
    const auto argument = arguments.find(name);
    return argument != arguments.end() ? argument->second : prefix + name;
  }

  std::vector<std::string> renamed(std::vector<std::string> names) const {
    for (std::string& name : names) name = renamed(name);
    return names;
  }
};

class Inliner {
 public:
  explicit Inliner(const LocalFunctions& functions) : functions_(functions) {}

  Body expand(const Body& body, const Scope& scope) {
    Body result{.inputs = scope.renamed(body.inputs), .outputs = scope.renamed(body.outputs)};
    for (const NodeRecord& node : body.nodes) {
      require(++visited_ <= kMaxNodes, "with its functions written out, the model has more than {} nodes",
              kMaxNodes);
      NodeRecord placed = place(node, scope);
      if (const auto function = functions_.find({node.type, node.overload}); function != functions_.end()) {
        call(function->second, placed, scope.depth + 1, result.nodes);
      } else {
        result.nodes.push_back(std::move(placed));
      }
    }
    return result;
  }

 private:
  NodeRecord place(const NodeRecord& node, const Scope& scope) {
    NodeRecord placed{node.name.empty() ? "" : scope.prefix + node.name,
                      node.type,
                      node.overload,
                      node.opset,
                      scope.renamed(node.inputs),
                      scope.renamed(node.outputs)};
    for (const auto& [name, value] : node.attributes) {
      if (const auto* reference = std::get_if<AttributeReference>(&value)) {
        const auto given = scope.attributes.find(reference->name);
        if (given != scope.attributes.end()) placed.attributes[name] = given->second;
      } else if (const auto* branch = std::get_if<std::shared_ptr<const Body>>(&value)) {
        placed.attributes[name] = std::make_shared<const Body>(expand(**branch, scope));
      } else {
        placed.attributes[name] = value;
      }
    }
    return placed;
  }

  void call(const LocalFunction& function, const NodeRecord& caller, int depth,
            std::vector<NodeRecord>& nodes) {
    require(depth <= kMaxNesting, "the function '{}' calls itself, or is nested more than {} deep",
            caller.type, kMaxNesting);
    const Body& body = function.body;
    require(caller.inputs.size() <= body.inputs.size() && caller.outputs.size() <= body.outputs.size(),
            "node '{}' has more inputs or outputs than its function '{}'", caller.name, caller.type);

    Scope scope{
        .prefix = text("{}#{}/", caller.type, ++calls_), .attributes = caller.attributes, .depth = depth};
    scope.attributes.insert(function.defaults.begin(), function.defaults.end());
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      scope.arguments[body.inputs[index]] = index < caller.inputs.size() ? caller.inputs[index] : "";
    }
    for (size_t index = 0; index < caller.outputs.size(); ++index) {
      if (!caller.outputs[index].empty()) scope.arguments.emplace(body.outputs[index], caller.outputs[index]);
    }

    Body expanded = expand(body, scope);
    std::ranges::move(expanded.nodes, std::back_inserter(nodes));
    // A function may hand back one of its inputs, or one result twice.
    for (size_t index = 0; index < caller.outputs.size(); ++index) {
      const std::string& wanted = caller.outputs[index];
      if (wanted.empty() || wanted == expanded.outputs[index]) continue;
      nodes.push_back({.type = "Identity",
                       .opset = caller.opset,
                       .inputs = {expanded.outputs[index]},
                       .outputs = {wanted}});
    }
  }

  const LocalFunctions& functions_;
  size_t visited_ = 0;
  size_t calls_ = 0;
};

}  // namespace

void inline_functions(Body& body, const LocalFunctions& functions) {
  if (!functions.empty()) body = Inliner(functions).expand(body, {});
}

}  // namespace qport::onnx_import
