// What an export must remember that its target has no place for. It is stored as export.json.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace qport {

inline constexpr std::string_view kManifestFile = "export.json";

struct Manifest {
  // As the source model has it. The target holds the same values in the same order, in 32 bits.
  struct Port {
    std::string name;
    DataType dtype = DataType::F32;
    Shape shape;
  };

  std::string model;
  std::string target;
  std::optional<int> api_level;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Preprocessing preprocessing;
};

Manifest manifest_of(const Graph& graph, std::string_view target, std::optional<int> api_level);

std::string to_json(const Manifest& manifest);
Manifest parse_manifest(std::string_view json);

// Gives a graph that was read from an export its source's ports and preprocessing.
void restore_interface(Graph& graph, const Manifest& manifest);

}  // namespace qport
