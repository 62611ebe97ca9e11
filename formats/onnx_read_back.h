// Checks that an ONNX export computes what its model does.
#pragma once

#include <string>

#include "ir/graph.h"

namespace qport {

// Refuses a copy that differs from the graph by more than rounding. Returns the SQNR of its worst output.
double check_onnx_read_back(const Graph& graph, const Graph& copy, const std::string& isa);

}  // namespace qport
