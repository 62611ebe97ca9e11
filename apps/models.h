// Opens anything that qport reads or writes.
#pragma once

#include <string>
#include <vector>

#include "converter/converter.h"

namespace qport {

struct Model {
  Graph graph;
  std::string format;  // "onnx", "paddle", "qpm", "nnapi" or "hiai"
  int64_t bytes = 0;   // of its file; for a model in several files, of its weights
};

// Whether the path is anything but qport's own file or an export for a phone.
bool is_source_model(const Path& path);

// An .onnx file, a Paddle folder or file, a .qpm, an export folder or an .om file.
Model open_model(const Path& path, const ImportOptions& options = {});

// The same, taking sizes that the model leaves open from the first .npy file of each "[NAME=]PATH".
Model open_model_for(const Path& path, ImportOptions options, const std::vector<std::string>& sources);

// Refuses, before any work is done, a file that could not be written or that would replace the input.
void check_output_file(const Path& output, const Path& input);

}  // namespace qport
