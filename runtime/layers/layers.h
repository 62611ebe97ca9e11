// Turns a convolution, deconvolution or dense layer into steps.
#pragma once

#include <optional>

#include "runtime/plan/planner.h"

namespace qport::runtime {

// Gives the node's result, or nothing when the reference has to compute it.
std::optional<View> plan_layer(Planner& planner, const Node& node);

}  // namespace qport::runtime
