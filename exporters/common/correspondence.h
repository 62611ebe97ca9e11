// A table of IR kinds and a target's names for them, which its writer reads one way and its reader the other.
#pragma once

#include <optional>
#include <utility>

namespace qport {

template <class Table, class Kind>
auto name_for(const Table& table, const Kind& kind) -> std::optional<decltype(table[0].second)> {
  for (const auto& entry : table) {
    if (entry.first == kind) return entry.second;
  }
  return std::nullopt;
}

template <class Table, class Name>
auto kind_for(const Table& table, const Name& name) -> std::optional<decltype(table[0].first)> {
  for (const auto& entry : table) {
    if (entry.second == name) return entry.first;
  }
  return std::nullopt;
}

}  // namespace qport
