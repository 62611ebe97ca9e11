// Decodes ONNX's tensors.
#pragma once

#include "ir/array.h"
#include "support/files.h"

namespace onnx {
class TensorProto;
}

namespace qport::onnx_import {

// External data is read only from inside the model's folder. The message's own data is freed, so that a
// model's weights are never in memory twice.
Array take_tensor(onnx::TensorProto& tensor, const Path& model);

}  // namespace qport::onnx_import
