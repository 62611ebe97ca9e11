#include "ir/operators.h"

#include <array>

#include "support/messages.h"

namespace qport {
namespace {

using namespace std::string_view_literals;

constexpr std::array kBinaryNames = {"Add"sv, "Sub"sv,   "Mul"sv, "Div"sv,   "Pow"sv,  "Max"sv,
                                     "Min"sv, "PRelu"sv, "Mod"sv, "Equal"sv, "Less"sv, "LessOrEqual"sv};
constexpr std::array kReduceNames = {"Mean"sv, "Sum"sv, "Max"sv, "Min"sv, "L2"sv, "Product"sv};
constexpr std::array kPoolNames = {"Max"sv, "Average"sv};

template <class Names, class Kind>
std::string_view name_in(const Names& names, Kind kind) {
  return names.at(static_cast<size_t>(kind));
}

}  // namespace

OperatorFacts facts_of(const Operator& op) {
  return std::visit([](const auto& typed) { return typed.facts(); }, op);
}

std::string operator_label(const Operator& op) {
  return std::visit(
      Overloaded{
          [](const Unary& unary) { return std::string(function_name(unary.function.kind)); },
          [](const Binary& binary) { return std::string(name_in(kBinaryNames, binary.kind)); },
          [](const Reduce& reduce) { return text("Reduce{}", name_in(kReduceNames, reduce.kind)); },
          [](const Pool& pool) { return text("{}Pool", name_in(kPoolNames, pool.kind)); },
          [](const AdaptivePool& pool) { return text("Adaptive{}Pool", name_in(kPoolNames, pool.kind)); },
          [&](const auto&) { return std::string(operator_name(op)); },
      },
      op);
}

const Function* activation_of(const Operator& op) {
  return std::visit(
      [](const auto& typed) -> const Function* {
        if constexpr (requires { typed.activation; }) return &typed.activation;
        return nullptr;
      },
      op);
}

Function* activation_of(Operator& op) {
  return const_cast<Function*>(activation_of(static_cast<const Operator&>(op)));
}

const Function* final_function(const Operator& op) {
  const auto* unary = std::get_if<Unary>(&op);
  return unary != nullptr ? &unary->function : activation_of(op);
}

int64_t layer_groups(const Operator& op) {
  if (const auto* conv = std::get_if<ConvBias>(&op)) return conv->groups;
  if (const auto* deconv = std::get_if<Deconv>(&op)) return deconv->groups;
  return 1;
}

int64_t layer_channel_axis(const Operator& op, size_t rank) {
  return std::holds_alternative<Dense>(op) ? static_cast<int64_t>(rank) - 1 : 1;
}

}  // namespace qport
