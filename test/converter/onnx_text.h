// Models written in ONNX's text syntax, and what the converter's tests ask about graphs.
#pragma once

#include <string>
#include <vector>

#include "converter/converter.h"

namespace qport::test {

using Floats = std::vector<float>;

// The bytes of a model. The text starts with the main graph; the domains com.microsoft and local are
// imported.
std::string onnx_bytes(const std::string& graph, int opset = 13);
Graph import_bytes(const std::string& bytes, const ImportOptions& options = {});
Graph import_text(const std::string& graph, int opset = 13, const ImportOptions& options = {});

// A weight as the text syntax declares it: "float[2] w = {1.5, 2}".
std::string weight(const std::string& name, const Array& floats);

// The first output for one input.
Floats run_on(const Graph& graph, const Floats& input);
// Seeded values from -4 to 4 for each float input.
std::vector<Array> random_inputs(const Graph& graph);
// The nodes' labels in order: "ConvBias Add".
std::string labels(const Graph& graph);

}  // namespace qport::test
