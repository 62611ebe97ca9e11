// Ports that take and give codes, for devices without floating point.
#pragma once

#include "ir/graph.h"

namespace qport {

// Each float port gets the scale of the layer next to it, so no value changes; a final Softmax or Sigmoid
// gets steps of 1/256. Refuses a port behind other float arithmetic, whose range was never measured.
void give_integer_ports(Graph& graph);

}  // namespace qport
