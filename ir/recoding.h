// The same values in other codes, exactly.
#pragma once

#include "ir/array.h"

namespace qport {

// Between signed and unsigned types of one width: codes and zero points move together.
TensorType shifted_to(TensorType type, DataType dtype);
Array shifted_to(const Array& codes, DataType dtype);

}  // namespace qport
