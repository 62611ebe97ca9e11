// Paddle's element types, under each of the names that its files use.
#pragma once

#include <cstdint>
#include <string_view>

#include "converter/common/stored_types.h"

namespace qport::paddle {

// Both refuse a type that qport does not read.
StoredType element_type_of_code(int64_t code);
StoredType element_type_named(std::string_view name);

}  // namespace qport::paddle
