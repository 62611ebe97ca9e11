// The IR's kinds that are one NNAPI operation each.
#pragma once

#include <android/NeuralNetworks.h>

#include <array>

#include "exporters/common/correspondence.h"
#include "ir/operators.h"

namespace qport::nnapi {

// By fuse code.
inline constexpr std::array kFusedClamps = {Function{}, Function::relu(), Function::clamp(-1, 1),
                                            Function::relu6()};

inline constexpr auto kClamps = std::to_array<std::pair<Function, int32_t>>({
    {Function::relu(), ANEURALNETWORKS_RELU},
    {Function::clamp(-1, 1), ANEURALNETWORKS_RELU1},
    {Function::relu6(), ANEURALNETWORKS_RELU6},
});

inline constexpr auto kFunctions = std::to_array<std::pair<FunctionKind, int32_t>>({
    {FunctionKind::Sigmoid, ANEURALNETWORKS_LOGISTIC},
    {FunctionKind::Tanh, ANEURALNETWORKS_TANH},
    {FunctionKind::HardSwish, ANEURALNETWORKS_HARD_SWISH},
    {FunctionKind::Elu, ANEURALNETWORKS_ELU},
    {FunctionKind::Abs, ANEURALNETWORKS_ABS},
    {FunctionKind::Neg, ANEURALNETWORKS_NEG},
    {FunctionKind::Exp, ANEURALNETWORKS_EXP},
    {FunctionKind::Log, ANEURALNETWORKS_LOG},
    {FunctionKind::Sqrt, ANEURALNETWORKS_SQRT},
    {FunctionKind::Floor, ANEURALNETWORKS_FLOOR},
    {FunctionKind::Sin, ANEURALNETWORKS_SIN},
});

// These take a fuse code.
inline constexpr auto kArithmetic = std::to_array<std::pair<BinaryKind, int32_t>>({
    {BinaryKind::Add, ANEURALNETWORKS_ADD},
    {BinaryKind::Sub, ANEURALNETWORKS_SUB},
    {BinaryKind::Mul, ANEURALNETWORKS_MUL},
    {BinaryKind::Div, ANEURALNETWORKS_DIV},
});

inline constexpr auto kOtherBinaries = std::to_array<std::pair<BinaryKind, int32_t>>({
    {BinaryKind::Pow, ANEURALNETWORKS_POW},
    {BinaryKind::Max, ANEURALNETWORKS_MAXIMUM},
    {BinaryKind::Min, ANEURALNETWORKS_MINIMUM},
    {BinaryKind::PRelu, ANEURALNETWORKS_PRELU},
    {BinaryKind::Equal, ANEURALNETWORKS_EQUAL},
    {BinaryKind::Less, ANEURALNETWORKS_LESS},
    {BinaryKind::LessOrEqual, ANEURALNETWORKS_LESS_EQUAL},
});

inline constexpr auto kReductions = std::to_array<std::pair<ReduceKind, int32_t>>({
    {ReduceKind::Mean, ANEURALNETWORKS_MEAN},
    {ReduceKind::Sum, ANEURALNETWORKS_REDUCE_SUM},
    {ReduceKind::Max, ANEURALNETWORKS_REDUCE_MAX},
    {ReduceKind::Min, ANEURALNETWORKS_REDUCE_MIN},
    {ReduceKind::Product, ANEURALNETWORKS_REDUCE_PROD},
});

}  // namespace qport::nnapi
