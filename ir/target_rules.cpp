#include "ir/target_rules.h"

namespace qport {

std::pair<size_t, int> OperatorKey::key_of(const Operator& op) {
  const auto kind_of = [](const auto& typed) {
    if constexpr (requires { typed.kind; }) return static_cast<int>(typed.kind);
    if constexpr (requires { typed.function; }) return static_cast<int>(typed.function.kind);
    return 0;
  };
  return {op.index(), std::visit(kind_of, op)};
}

OperatorRule TargetRules::rule_for(const Operator& op) const {
  const auto found = operators.find(op);
  return found != operators.end() ? found->second : OperatorRule{unlisted_operators};
}

}  // namespace qport
