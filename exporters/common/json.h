// The JSON files of an export.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "support/messages.h"

namespace qport {

inline constexpr int kOnOneLine = -1;

// A model's names need not be valid UTF-8.
inline std::string json_text(const nlohmann::json& json, int indent) {
  return json.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

template <class Reader>
auto read_json(std::string_view content, const Reader& reader) {
  try {
    return reader(nlohmann::json::parse(content));
  } catch (const nlohmann::json::exception& error) {
    refuse("it is damaged ({}); export the model again", error.what());
  }
}

}  // namespace qport
