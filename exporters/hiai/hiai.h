// Huawei's HiAI DDK as a target. docs/hiai.md describes it.
#pragma once

#include "exporters/common/target.h"

namespace qport::hiai {

inline constexpr std::string_view kName = "hiai";

Target target();

// An uncompiled .om file. One that qport wrote also brings its ports and preprocessing.
Graph read_om_file(const Path& file);

}  // namespace qport::hiai
