// Which axis of each tensor holds its channels.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

// Layers and pools decide it for their own tensors, and where they disagree there is none. From those it is
// carried through transposes, reshapes, normalizations and the like, so tokens are not taken for channels.
// A tensor of rank 4 that this does not reach is taken for a feature map.
std::vector<std::optional<int64_t>> find_channel_axes(const Graph& graph);

}  // namespace qport::quantizer
