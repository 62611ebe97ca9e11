// The IR's operators in ONNX's, on real values.
#pragma once

#include "exporters/onnx/writer.h"
#include "ir/graph.h"

namespace qport::onnx_export {

// Writes any node but a layer. The operands and the result are F32 or plain integers.
Value write_operator(Writer& writer, const Graph& graph, const Node& node,
                     const std::vector<Value>& operands);
Value write_function(Writer& writer, const Function& function, const Value& x);

std::vector<Attribute> window_attributes(const Window& window, Size2 input, Size2 kernel);

// The oldest opset in which write_operator() can write it.
int64_t opset_needed(const Operator& op);
inline constexpr int64_t kOldestOpset = 13;  // the first with a scale for each channel

}  // namespace qport::onnx_export
