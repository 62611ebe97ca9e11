// Android's checks on a model, in the groups in which its calls make them. Each refuses with the rule.
// Shapes and the values of arguments are checked by to_graph(), as Android checks them only at execution.
#pragma once

#include <vector>

#include "exporters/nnapi/model.h"

namespace qport::nnapi {

void check_indices(const Model& model, const std::vector<OperandId>& ids);
void check_operand(const Operand& operand);
void check_channel_scales(const Operand& operand);

// The number and the types of the arguments.
void check_operation(const Model& model, const Operation& operation);
void check_api_level(const Model& model, const Operation& operation, int api_level);

// The scales that an operation keeps or fixes, and a bias's.
void check_scales(const Model& model, const Operation& operation);

// Checks that each operand has one source, and puts the operations in an order in which they can run.
void finish(Model& model);

// For each operand, whether some operation takes it as a weight or a setting rather than as data.
std::vector<bool> find_parameters(const Model& model);

}  // namespace qport::nnapi
