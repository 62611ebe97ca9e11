// The layout in which an app hands a native model its feature maps, and takes them back.
#pragma once

#include "ir/graph.h"

namespace qport {

// Gives every rank-4 input and output this layout, through a Relayout node. The plain layout removes them.
void set_io_layout(Graph& graph, const Layout& layout);

// The layout of the first port that is not plain.
Layout io_layout(const Graph& graph);

}  // namespace qport
