#include "converter/paddle/operators.h"

#include <map>

namespace qport {
namespace paddle {
namespace {

using RulesByName = std::map<std::string, const OperatorRule*, std::less<>>;

struct RuleIndex {
  RulesByName legacy;
  RulesByName renamed_in_json;
};

RuleIndex make_index() {
  RuleIndex index;
  for (const auto rules : {activation_rules(), arithmetic_rules(), constant_rules(), detection_rules(),
                           indexing_rules(), layer_rules(), quantization_rules(), recurrent_rules(),
                           reduction_rules(), shape_rules(), spatial_rules()}) {
    for (const OperatorRule& rule : rules) {
      for (const std::string& name : split_words(rule.names)) index.legacy[name] = &rule;
      for (const std::string& name : split_words(rule.json_names)) index.renamed_in_json[name] = &rule;
    }
  }
  return index;
}

const RuleIndex& rule_index() {
  static const RuleIndex index = make_index();
  return index;
}

const OperatorRule* find_in(const RulesByName& rules, std::string_view name) {
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : found->second;
}

}  // namespace

const OperatorRule* find_rule(std::string_view legacy_name) {
  return find_in(rule_index().legacy, legacy_name);
}

std::vector<std::string> results_of(const OperatorRule& rule, const Operation& operation) {
  std::vector<std::string> variables;
  for (const std::string& slot : split_words(rule.results)) {
    const auto found = operation.outputs.find(slot);
    if (found == operation.outputs.end()) break;
    variables.insert(variables.end(), found->second.begin(), found->second.end());
  }
  return variables;
}

JsonSignature to_legacy_names(Operation& operation) {
  // Some names changed their meaning: "sum" is a reduction in JSON, and adds tensors in a legacy file.
  if (const OperatorRule* renamed = find_in(rule_index().renamed_in_json, operation.type)) {
    operation.type = split_words(renamed->names).front();
  }
  const OperatorRule* rule = find_rule(operation.type);
  if (!rule) return {};
  return {split_words(rule->operands), split_words(rule->results)};
}

}  // namespace paddle

std::vector<std::string> paddle_operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : paddle::rule_index().legacy) names.push_back(name);
  return names;
}

}  // namespace qport
