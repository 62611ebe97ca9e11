// Huawei's HiAI DDK as a target. docs/hiai.md describes it.
#pragma once

#include "exporters/common/target.h"

namespace qport::hiai {

inline constexpr std::string_view kName = "hiai";

Target target();

bool is_export(const Path& path);
// What the target computes from the files, behind the ports that the manifest lists.
Graph read_export(const Path& folder);

// An uncompiled .om file. One that qport wrote also brings its ports and preprocessing.
bool is_om_file(const Path& path);
Graph read_om_file(const Path& file);

}  // namespace qport::hiai
