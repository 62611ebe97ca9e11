// Writes a graph for a target, and reads such an export back.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/target_rules.h"
#include "support/files.h"

namespace qport {

// The rules for "native", "nnapi" or "hiai". Refuses an API level that the target does not have.
TargetRules target_rules(std::string_view target, std::optional<int> api_level = {});

// Rewrites a float graph, exactly, into operators that the target has. Refuses, by node, what it cannot
// express.
void lower_for_target(Graph& graph, const TargetRules& rules);

struct ExportResult {
  std::vector<std::string> files;  // relative to the folder
  double worst_sqnr_db = 0;        // of what was read back against the graph, on a seeded input
};

// Writes the folder for "nnapi" or "hiai", reads it back and compares it with the graph. A failure writes
// nothing.
ExportResult export_for_target(const Graph& graph, std::string_view target, std::optional<int> api_level,
                               const Path& folder);

// An export folder, or a .om file. The graph computes what the target would.
bool looks_like_export(const Path& path);
Graph read_export(const Path& path);

// The bytes of a float or QDQ ONNX file.
std::string serialize_onnx(const Graph& graph);
// What the file calls a node's quantized result, unless that name was taken.
std::string onnx_name_of_codes(const Node& node);

}  // namespace qport
