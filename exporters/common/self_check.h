// The test that generated code makes when it loads a model, so that a bad driver fails instead of answering
// wrongly.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace qport {

// The tables, fill_check_input() and passes_check(), in what C99 and C++11 have in common. `port_type` is the
// generated code's name for the description of a port.
std::string self_check_source(const Graph& graph, std::string_view port_type);

}  // namespace qport
