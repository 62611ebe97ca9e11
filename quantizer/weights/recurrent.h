#pragma once

#include "ir/graph.h"

namespace qport::quantizer {

// Gives a Recurrent of the graph int8 filters, with a step for each row. It still computes in float, since a
// rounded state would carry its error along the whole sequence.
void round_recurrent_filters(Graph& graph, Node& node);

}  // namespace qport::quantizer
