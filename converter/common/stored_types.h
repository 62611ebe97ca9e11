// The element types in which source models store numbers, and their reduction to F32, I32 and I64.
#pragma once

#include <span>

#include "ir/array.h"

namespace qport {

enum class StoredType : uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };

size_t stored_size(StoredType type);
DataType widened(StoredType type);

// Copies little-endian bytes, which need not be aligned. Refuses a count that does not fit the shape.
Array decode(StoredType type, const Shape& shape, std::span<const std::byte> bytes);

}  // namespace qport
