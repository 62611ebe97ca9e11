// Scores that are ranked, and coordinates that are read at, lose their meaning when they are rounded: scores
// tie, and a step of 1/255 of the picture is several cells of a map.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

// For each tensor, whether such a position is computed from it with no layer in between.
std::vector<bool> find_position_sources(const Graph& graph);

}  // namespace qport::quantizer
