// What qport stores in an export beside the graph, as JSON: the preprocessing, and what the outputs mean.
#pragma once

#include <string>
#include <string_view>

#include "converter/common/shipped_settings.h"

namespace qport {

// Its name among a file's metadata.
inline constexpr std::string_view kStoredSettingsKey = "qport";

// An object with "preprocessing" and, where they are known, "task", "class_names" and "alphabet".
std::string settings_json(const Preprocessing& preprocessing, const Metadata& metadata);
// Other members are ignored.
ShippedSettings parse_settings_json(std::string_view content);

}  // namespace qport
