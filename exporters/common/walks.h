// Going through a model's nodes.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace qport {

// An order in which each item comes after all that it needs. Refuses a cycle.
std::vector<size_t> dependency_order(const std::vector<std::vector<size_t>>& needs);

struct WriterLimits {
  std::string_view target;
  size_t rank = 0;      // of an operator that looks at axes
  int filter_bits = 8;  // the fewest
  bool computed_indices = false;
};

// Calls `write` for each node that is in the form that the shared rewrites give. Calls `skip` for the others,
// and for those that `write` refuses; then refuses all of them together.
void write_each_node(const Graph& graph, const WriterLimits& limits,
                     const std::function<void(const Node&)>& write,
                     const std::function<void(const Node&)>& skip);

// Refuses what no target can hold: an empty tensor, or one in a blocked layout.
void require_plain_and_filled(const TensorType& type);

// Integers of any width as int32, which is all that a phone has.
Array as_int32(const Shape& shape, const std::vector<int64_t>& values);

}  // namespace qport
