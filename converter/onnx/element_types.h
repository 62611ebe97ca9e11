// ONNX's element types, by their number in the file.
#pragma once

#include <optional>
#include <string_view>

#include "converter/common/stored_types.h"

namespace qport::onnx_import {

struct ElementType {
  int64_t number;
  std::string_view name;
  StoredType stored;              // for a 4-bit type, once it is unpacked
  std::optional<DataType> codes;  // the type in which it holds quantized values
  int32_t code_offset = 0;        // added to each value, since the IR has no unsigned 16-bit type
};

// Refuses strings, complex numbers and floats of 8 bits or fewer.
const ElementType& element_type(int64_t number);

}  // namespace qport::onnx_import
