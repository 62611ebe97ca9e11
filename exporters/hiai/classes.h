// What qport knows of the DDK's operator classes.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "exporters/common/correspondence.h"
#include "ir/operators.h"

namespace qport::hiai {

// The names of a class's inputs, in order. For a class that takes any number of them, none.
std::vector<std::string_view> input_names(std::string_view type);

// A file stores some classes under the name of another.
std::string_view stored_type(std::string_view type);

// The IR's kinds that are one class each.
inline constexpr auto kFunctions = std::to_array<std::pair<FunctionKind, std::string_view>>({
    {FunctionKind::Neg, "Neg"},
    {FunctionKind::Exp, "Exp"},
    {FunctionKind::Log, "Log"},
    {FunctionKind::Sqrt, "Sqrt"},
    {FunctionKind::Reciprocal, "Reciprocal"},
    {FunctionKind::Floor, "Floor"},
    {FunctionKind::Ceil, "Ceil"},
    {FunctionKind::Round, "Round"},
    {FunctionKind::Sign, "Sign"},
    {FunctionKind::Sin, "Sin"},
    {FunctionKind::Cos, "Cos"},
});

inline constexpr auto kBinaries = std::to_array<std::pair<BinaryKind, std::string_view>>({
    {BinaryKind::Add, "Add"},
    {BinaryKind::Sub, "Sub"},
    {BinaryKind::Mul, "Mul"},
    {BinaryKind::Div, "RealDiv"},
    {BinaryKind::Pow, "Pow"},
    {BinaryKind::Max, "Maximum"},
    {BinaryKind::Min, "Minimum"},
    {BinaryKind::PRelu, "PRelu"},
    {BinaryKind::Equal, "Equal"},
    {BinaryKind::Less, "Less"},
    {BinaryKind::LessOrEqual, "LessEqual"},
});

inline constexpr auto kReductions = std::to_array<std::pair<ReduceKind, std::string_view>>({
    {ReduceKind::Mean, "ReduceMean"},
    {ReduceKind::Sum, "ReduceSum"},
    {ReduceKind::Max, "ReduceMax"},
    {ReduceKind::Min, "ReduceMin"},
    {ReduceKind::Product, "ReduceProdD"},
});

// Activation's `mode`. ELU takes its slope from `coef`, and the leaky ReLU from `negative_slope`.
inline constexpr auto kActivationModes = std::to_array<std::pair<Function, int64_t>>({
    {{FunctionKind::Sigmoid}, 0},
    {Function::relu(), 1},
    {{FunctionKind::Tanh}, 2},
    {{FunctionKind::Elu}, 4},
    {{FunctionKind::Leaky}, 5},
    {{FunctionKind::Abs}, 6},
    {Function::relu6(), 14},
    {{FunctionKind::GeluTanh}, 15},
});

// PoolingD's settings.
enum PoolMode : uint8_t { kMaxPooling, kAveragePooling };
enum PoolPadMode : uint8_t { kPoolPadsGiven = 0, kPoolPadsValid = 5, kPoolPadsSame = 6 };
enum PoolDataMode : uint8_t { kPaddingCounts, kPaddingIgnored };

// ge::DataType, as CastT and ArgMaxExt2 name types.
enum TypeCode : uint8_t { kFloatCode = 0, kInt32Code = 3, kUint8Code = 4, kBoolCode = 12 };

inline constexpr int64_t kLinear8Bit = 1;  // a quantization type

}  // namespace qport::hiai
