// The IR's kinds and LiteRT's operators for them. The writer reads these one way and the reader the other.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "exporters/common/correspondence.h"
#include "ir/operators.h"
#include "schema_generated.h"

namespace qport::litert {

using schema::Builtin;

// A node's result is named after it with this ending, as in TensorFlow.
inline constexpr std::string_view kResultEnding = ":0";

inline constexpr std::array<std::pair<Function, schema::Activation>, 4> kActivations = {{
    {{}, schema::Activation::None},
    {Function::relu(), schema::Activation::Relu},
    {Function::clamp(-1, 1), schema::Activation::ReluN1To1},
    {Function::relu6(), schema::Activation::Relu6},
}};

inline constexpr std::pair<Function, Builtin> kClamps[] = {
    {Function::relu(), Builtin::RELU},
    {Function::clamp(-1, 1), Builtin::RELU_N1_TO_1},
    {Function::relu6(), Builtin::RELU6},
    {Function::clamp(0, 1), Builtin::RELU_0_TO_1},
};

inline constexpr std::pair<FunctionKind, Builtin> kFunctions[] = {
    {FunctionKind::HardSwish, Builtin::HARD_SWISH},
    {FunctionKind::Sigmoid, Builtin::LOGISTIC},
    {FunctionKind::Leaky, Builtin::LEAKY_RELU},
    {FunctionKind::Elu, Builtin::ELU},
    {FunctionKind::Gelu, Builtin::GELU},
    {FunctionKind::GeluTanh, Builtin::GELU},
    {FunctionKind::Tanh, Builtin::TANH},
    {FunctionKind::Abs, Builtin::ABS},
    {FunctionKind::Neg, Builtin::NEG},
    {FunctionKind::Exp, Builtin::EXP},
    {FunctionKind::Log, Builtin::LOG},
    {FunctionKind::Sqrt, Builtin::SQRT},
    {FunctionKind::Floor, Builtin::FLOOR},
    {FunctionKind::Ceil, Builtin::CEIL},
    {FunctionKind::Round, Builtin::ROUND},
    {FunctionKind::Sign, Builtin::SIGN},
    {FunctionKind::Sin, Builtin::SIN},
    {FunctionKind::Cos, Builtin::COS},
};

inline constexpr std::pair<BinaryKind, Builtin> kBinaries[] = {
    {BinaryKind::Add, Builtin::ADD},       {BinaryKind::Sub, Builtin::SUB},
    {BinaryKind::Mul, Builtin::MUL},       {BinaryKind::Div, Builtin::DIV},
    {BinaryKind::Pow, Builtin::POW},       {BinaryKind::Max, Builtin::MAXIMUM},
    {BinaryKind::Min, Builtin::MINIMUM},   {BinaryKind::PRelu, Builtin::PRELU},
    {BinaryKind::Mod, Builtin::FLOOR_MOD}, {BinaryKind::Equal, Builtin::EQUAL},
    {BinaryKind::Less, Builtin::LESS},     {BinaryKind::LessOrEqual, Builtin::LESS_EQUAL},
};

inline constexpr std::pair<ReduceKind, Builtin> kReductions[] = {
    {ReduceKind::Mean, Builtin::MEAN},           {ReduceKind::Sum, Builtin::SUM},
    {ReduceKind::Max, Builtin::REDUCE_MAX},      {ReduceKind::Min, Builtin::REDUCE_MIN},
    {ReduceKind::Product, Builtin::REDUCE_PROD},
};

// Stored axis i of a filter is the IR's axis order[i].
inline const std::vector<int64_t> kFilterOrder = {0, 2, 3, 1};
inline const std::vector<int64_t> kDepthwiseFilterOrder = {1, 2, 3, 0};

}  // namespace qport::litert
