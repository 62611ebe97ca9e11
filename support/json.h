// The JSON that qport stores in and beside an export. A library that includes this links nlohmann_json.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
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

// An enum is stored by name. The names are in its order.
template <class Enum>
void put_choice(nlohmann::json& object, const char* key, const std::optional<Enum>& value,
                std::span<const char* const> names) {
  if (value) object[key] = names[static_cast<size_t>(*value)];
}

template <class Enum>
void take_choice(const nlohmann::json& object, const char* key, std::optional<Enum>& value,
                 std::span<const char* const> names) {
  if (!object.contains(key)) return;
  const auto name = object[key].get<std::string>();
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "its {} is '{}', but must be one of {}", key, name, join(names));
  value = static_cast<Enum>(found - names.begin());
}

}  // namespace qport
