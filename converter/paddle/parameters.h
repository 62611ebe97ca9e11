// Reads a Paddle model's weights.
#pragma once

#include <string>
#include <unordered_map>

#include "converter/paddle/model_files.h"
#include "converter/paddle/program.h"

namespace qport::paddle {

using Weights = std::unordered_map<std::string, Array>;

// The files hold no names, so each record is checked against the shape that the graph declares for it.
Weights read_parameters(const ModelFiles& files, const Program& program);

}  // namespace qport::paddle
