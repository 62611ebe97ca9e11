// ONNX as a target.
#pragma once

#include "exporters/common/target.h"

namespace qport {
namespace onnx_export {

inline constexpr std::string_view kName = "onnx";

Target target();

// 8-bit codes with one scale, which is what ONNX Runtime's integer kernels take.
bool has_plain_bytes(const TensorType& type);

}  // namespace onnx_export

// The bytes of a float or QDQ ONNX file.
std::string serialize_onnx(const Graph& graph, const std::string& description = {});
// What the file calls a node's quantized result, unless that name was taken.
std::string onnx_name_of_codes(const Node& node);

}  // namespace qport
