#include "converter/paddle/element_types.h"

#include <algorithm>
#include <array>

#include "support/messages.h"

namespace qport::paddle {
namespace {

struct ElementType {
  int64_t code;           // in protobuf files
  std::string_view name;  // in JSON files
  StoredType stored;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {0, "bool", StoredType::Bool},
    {1, "int16", StoredType::I16},
    {2, "int32", StoredType::I32},
    {3, "int64", StoredType::I64},
    {4, "float16", StoredType::F16},
    {5, "float32", StoredType::F32},
    {6, "float64", StoredType::F64},
    {20, "uint8", StoredType::U8},
    {21, "int8", StoredType::I8},
    {22, "bfloat16", StoredType::BF16},
});

}  // namespace

StoredType element_type_of_code(int64_t code) {
  const auto* found = std::ranges::find(kElementTypes, code, &ElementType::code);
  require(found != kElementTypes.end(), "Paddle's element type {} is not supported", code);
  return found->stored;
}

StoredType element_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kElementTypes, name, &ElementType::name);
  require(found != kElementTypes.end(), "the element type '{}' is not supported", name);
  return found->stored;
}

}  // namespace qport::paddle
