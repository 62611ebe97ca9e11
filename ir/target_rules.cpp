#include "ir/target_rules.h"

#include <algorithm>

namespace qport {

OperatorRule TargetRules::rule_for(const Operator& op) const {
  const std::string label = operator_label(op);
  const auto found = std::ranges::find(operators, label, &OperatorRule::label);
  return found != operators.end() ? *found : OperatorRule{label, unlisted_operators};
}

}  // namespace qport
