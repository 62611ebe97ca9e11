// The uncompiled .om file: a header, a table of one partition, and the graph as a protobuf message.
#pragma once

#include <string>
#include <string_view>

#include "exporters/hiai/model.h"

namespace qport::hiai {

inline constexpr std::string_view kOmFile = "model.om";

// Refuses a model larger than the DDK builds.
std::string serialize_om(const Model& model);
Model parse_om(std::string_view bytes);

}  // namespace qport::hiai
