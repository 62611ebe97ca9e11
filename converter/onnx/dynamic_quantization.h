// Files from ONNX Runtime's quantize_dynamic, which measure a new scale for each activation in every run.
// qport reads them as the float model with the stored weights, so that they can be calibrated.
#pragma once

#include "converter/onnx/model.h"

namespace qport::onnx_import {

// Removes each DynamicQuantizeLinear whose codes only feed products: those then read the real values, and
// the scale is 1. Any other stays, to be refused. Returns whether the graph quantized anything at run time.
bool remove_dynamic_quantization(Body& graph);

}  // namespace qport::onnx_import
