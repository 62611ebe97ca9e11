// Google's LiteRT, formerly TensorFlow Lite, as a target and a source. docs/litert.md describes it.
#pragma once

#include "converter/converter.h"
#include "exporters/common/target.h"

namespace qport::litert {

inline constexpr std::string_view kName = "litert";
inline constexpr std::string_view kExtension = ".tflite";

Target target();

bool is_model_file(const Path& path);
Graph read_model_file(const Path& file, const ImportOptions& options);

}  // namespace qport::litert
