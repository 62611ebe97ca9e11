// Models that take a picture's bytes and normalize them themselves.
#pragma once

#include "ir/graph.h"

namespace qport {

// Such a port is QU8 [N, H, W, C] with scale 1, so a code and its value are the same number.
bool is_pixel_port(const Graph& graph, TensorId id);

// The shape that the source model has for a pixel port.
Shape source_shape(const Shape& pixels, const Preprocessing& built_in);

// Puts the graph's preprocessing, which must be resolved, in front of each input that it fits.
void add_pixel_input(Graph& graph);

// Puts the inverse in front of that, so that the model can be fed what its source is fed.
void add_source_input(Graph& graph);

}  // namespace qport
