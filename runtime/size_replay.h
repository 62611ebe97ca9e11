// Replays a size record: the shapes that the source model's tensors have at some input size.
#pragma once

#include <span>
#include <vector>

#include "ir/size_record.h"

namespace qport::runtime {

// The shape of each step. Refuses, by node, sizes that the source cannot take or that break a tie.
std::vector<Shape> replay_sizes(const SizeRecord& record, std::span<const Shape> inputs);

}  // namespace qport::runtime
