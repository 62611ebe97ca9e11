// Which of the source model's tensors an export's tensors stand for, so that a report can show its layers.
// No target has a place for this, so it is stored beside the export.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace qport {

inline constexpr std::string_view kOriginsFile = "origins.json";

// Tensors of the two graphs are paired by their values on a seeded input, so writers and readers need not
// keep track of them.
std::string trace_origins(const Graph& written, const Graph& read_back);

void restore_origins(Graph& read_back, std::string_view json);

}  // namespace qport
