// What most of a model's arithmetic is done in.
#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace qport {

struct Precision {
  struct Bits {
    int activations = 0;
    int weights = 0;
    auto operator<=>(const Bits&) const = default;
  };

  bool quantized = false;      // any tensor is
  std::optional<Bits> layers;  // of the integer layers that do most of the work

  std::string label() const;  // "float", "mixed", "int8", "int8, 4-bit weights"
};

Precision precision_of(const Graph& graph);

inline std::string describe_precision(const Graph& graph) { return precision_of(graph).label(); }

}  // namespace qport
