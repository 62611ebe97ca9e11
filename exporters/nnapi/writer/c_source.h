// The C that builds and runs a model on a phone.
#pragma once

#include <vector>

#include "exporters/nnapi/model_file.h"

namespace qport::nnapi {

// model.c, model.h, main.c and CMakeLists.txt. Each operation has one output.
std::vector<ExportedFile> write_c_sources(const Graph& graph, const Model& model, const PackedValues& values,
                                          const Manifest& manifest);

}  // namespace qport::nnapi
