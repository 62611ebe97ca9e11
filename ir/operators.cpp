#include "ir/operators.h"

#include <array>

#include "support/messages.h"

namespace qport {
namespace {

using namespace std::string_view_literals;

constexpr std::array kOperatorNames = {
    "ConvBias"sv,       "Deconv"sv,  "Dense"sv,   "MatMul"sv,  "Pool"sv,         "AdaptivePool"sv,
    "Unary"sv,          "Binary"sv,  "Select"sv,  "Reduce"sv,  "ArgMax"sv,       "Softmax"sv,
    "Normalize"sv,      "Lrn"sv,     "Resize"sv,  "Reshape"sv, "Transpose"sv,    "Concat"sv,
    "Slice"sv,          "Pad"sv,     "Gather"sv,  "Tile"sv,    "DepthToSpace"sv, "SpaceToDepth"sv,
    "ChannelShuffle"sv, "Convert"sv, "Relayout"sv};
static_assert(kOperatorNames.size() == std::variant_size_v<Operator>);

constexpr std::array kFunctionNames = {
    "Identity"sv, "Clamp"sv, "HardSwish"sv, "Sigmoid"sv, "Silu"sv,       "Leaky"sv, "HardSigmoid"sv,
    "Elu"sv,      "Gelu"sv,  "GeluTanh"sv,  "Mish"sv,    "Softplus"sv,   "Tanh"sv,  "Abs"sv,
    "Neg"sv,      "Exp"sv,   "Log"sv,       "Sqrt"sv,    "Reciprocal"sv, "Erf"sv,   "Floor"sv,
    "Ceil"sv,     "Round"sv, "Sign"sv,      "Sin"sv,     "Cos"sv};
static_assert(kFunctionNames.size() == static_cast<size_t>(FunctionKind::Cos) + 1);

constexpr std::array kBinaryNames = {"Add"sv, "Sub"sv,   "Mul"sv, "Div"sv,   "Pow"sv,  "Max"sv,
                                     "Min"sv, "PRelu"sv, "Mod"sv, "Equal"sv, "Less"sv, "LessOrEqual"sv};
constexpr std::array kReduceNames = {"Mean"sv, "Sum"sv, "Max"sv, "Min"sv, "L2"sv, "Product"sv};
constexpr std::array kPoolNames = {"Max"sv, "Average"sv};

template <class Names, class Kind>
std::string_view name_in(const Names& names, Kind kind) {
  return names.at(static_cast<size_t>(kind));
}

template <class... Ops>
bool is_one_of(const Operator& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}

}  // namespace

std::string_view operator_name(const Operator& op) { return kOperatorNames[op.index()]; }

std::string_view function_name(FunctionKind kind) { return name_in(kFunctionNames, kind); }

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

bool is_layer(const Operator& op) { return is_one_of<ConvBias, Deconv, Dense>(op); }

bool only_moves_data(const Operator& op) {
  return is_one_of<Reshape, Transpose, Concat, Slice, Pad, Gather, Tile, DepthToSpace, SpaceToDepth,
                   ChannelShuffle, Relayout>(op);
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

int64_t layer_groups(const Operator& op) {
  if (const auto* conv = std::get_if<ConvBias>(&op)) return conv->groups;
  if (const auto* deconv = std::get_if<Deconv>(&op)) return deconv->groups;
  return 1;
}

int64_t layer_channel_axis(const Operator& op, size_t rank) {
  return std::holds_alternative<Dense>(op) ? static_cast<int64_t>(rank) - 1 : 1;
}

}  // namespace qport
