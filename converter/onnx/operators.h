// The ONNX operators that can be imported. To add one, write its lowering in the ops_*.cpp file of its kind,
// enter it in that file's table, and list it in docs/operators.md.
#pragma once

#include <string>
#include <vector>

#include "converter/onnx/model.h"

namespace qport::onnx_import {

bool is_supported(const std::string& type);
// Builds the node and defines its outputs. Refuses an attribute that its lowering did not read.
void lower_node(Importer& build, const NodeRecord& record);

std::vector<std::string> operator_names();

}  // namespace qport::onnx_import
