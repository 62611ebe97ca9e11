#include "converter/onnx/element_types.h"

#include <algorithm>
#include <array>

#include "support/messages.h"

namespace qport::onnx_import {
namespace {

constexpr std::array kElementTypes = std::to_array<ElementType>({
    {1, "float", StoredType::F32},
    {2, "uint8", StoredType::U8, DataType::QU8},
    {3, "int8", StoredType::I8, DataType::QS8},
    {4, "uint16", StoredType::U16, DataType::QS16, -32768},
    {5, "int16", StoredType::I16, DataType::QS16},
    {6, "int32", StoredType::I32},
    {7, "int64", StoredType::I64},
    {9, "bool", StoredType::Bool},
    {10, "float16", StoredType::F16},
    {11, "double", StoredType::F64},
    {12, "uint32", StoredType::U32},
    {13, "uint64", StoredType::U64},
    {16, "bfloat16", StoredType::BF16},
    {21, "uint4", StoredType::U8, DataType::QU4},
    {22, "int4", StoredType::I8, DataType::QS4},
});

}  // namespace

const ElementType& element_type(int64_t number) {
  const auto* found = std::ranges::find(kElementTypes, number, &ElementType::number);
  if (found != kElementTypes.end()) return *found;
  std::vector<std::string_view> names;
  for (const ElementType& type : kElementTypes) names.push_back(type.name);
  refuse("ONNX element type {} is not supported; these are: {}", number, join(names));
}

}  // namespace qport::onnx_import
