// Reads a source model into a clean, verified graph.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "support/files.h"

namespace qport {

struct InputShape {
  std::string name;  // empty: the inputs that no other entry names take these in order
  Shape shape;
};

struct ImportOptions {
  std::vector<InputShape> input_shapes;  // these override declared sizes; an unknown batch is 1
  std::vector<std::string> outputs;      // tensors to cut the graph at; empty for the model's own outputs
  // The shapes of sample data, by input position. They fill only the sizes that the model leaves open.
  std::vector<Shape> sample_shapes;
};

Graph import_onnx(const Path& file, const ImportOptions& options = {});

// A Paddle model is named by its folder, its graph file or its parameter file.
bool looks_like_paddle(const Path& path);
Graph import_paddle(const Path& path, const ImportOptions& options = {});

}  // namespace qport
