// Fits a model that was quantized under other rules to a target, with the scales that it has.
#pragma once

#include <string>
#include <vector>

#include "ir/target_rules.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {

// Except for pixels.
void give_float_ports(Graph& graph);

// Each quantized node stays in integers where the target can express that, with a rescale where a rule of its
// scales asks for one, and otherwise runs in float. `lowering` is the target's own rewrites. Returns
// a line for each kind of change that moves values or costs speed.
// Refuses activations of a kind that the target does not have.
std::vector<std::string> fit_quantized(Graph& graph, const TargetRules& rules,
                                       const std::vector<Rule>& lowering);

}  // namespace qport::rewrites
