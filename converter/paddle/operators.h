// Which Paddle operators qport reads. To add one, add a row to a table in operators/.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "converter/paddle/call.h"

namespace qport {

// Under their legacy names, sorted.
std::vector<std::string> paddle_operator_names();

namespace paddle {

using Results = std::vector<TensorId>;

// Each text is a list of words.
struct OperatorRule {
  std::string_view names;     // in legacy files
  std::string_view operands;  // the slots, in the order of a JSON file's operands
  Results (*lower)(Call&);
  std::string_view json_names;       // where they differ; all are read as the first legacy name
  std::string_view results = "Out";  // the slots that `lower` computes, in order
};

std::span<const OperatorRule> activation_rules();
std::span<const OperatorRule> arithmetic_rules();
std::span<const OperatorRule> constant_rules();
std::span<const OperatorRule> detection_rules();
std::span<const OperatorRule> indexing_rules();
std::span<const OperatorRule> layer_rules();
std::span<const OperatorRule> quantization_rules();
std::span<const OperatorRule> recurrent_rules();
std::span<const OperatorRule> reduction_rules();
std::span<const OperatorRule> shape_rules();
std::span<const OperatorRule> spatial_rules();

// Null for an operator that is not supported.
const OperatorRule* find_rule(std::string_view legacy_name);

// The variables that the rule's function computes.
std::vector<std::string> results_of(const OperatorRule& rule, const Operation& operation);

struct JsonSignature {
  std::vector<std::string> operands;
  std::vector<std::string> results;
};

// Renames an operation of a JSON file, and gives the slots of its positions. An unknown one has none.
JsonSignature to_legacy_names(Operation& operation);

}  // namespace paddle
}  // namespace qport
