// The C++ that builds a model with the DDK's classes and compiles it on a phone.
#pragma once

#include <vector>

#include "exporters/common/source_text.h"
#include "exporters/hiai/model.h"

namespace qport::hiai {

// model.cpp, model.h, main.cpp, CMakeLists.txt and weights.bin.
std::vector<ExportedFile> write_cpp_sources(const Graph& graph, const Model& model, const Manifest& manifest);

}  // namespace qport::hiai
