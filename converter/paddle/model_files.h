// Finds the files of a Paddle model from any name for it.
#pragma once

#include <optional>

#include "support/files.h"

namespace qport::paddle {

struct ModelFiles {
  Path graph;
  std::optional<Path> parameters;  // without one, each weight is a file of its own beside the graph
};

// Takes a folder, a graph file, a parameter file, or the path that they share up to the extension.
ModelFiles find_model_files(const Path& path);

}  // namespace qport::paddle
