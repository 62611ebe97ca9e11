// What an export folder must remember that its target has no place for. It is stored as export.json.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "exporters/common/target.h"

namespace qport {

inline constexpr std::string_view kManifestFile = "export.json";

struct Manifest {
  // As the source model has it. The target holds the same values in the same order, in 32 bits or as pixels.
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
  Metadata metadata;
};

// Refuses quantized ports other than pixels, which the generated programs do not have.
Manifest manifest_of(const Graph& graph, const TargetRules& rules);

std::string to_json(const Manifest& manifest);
Manifest parse_manifest(std::string_view json);
Manifest read_manifest(const Path& folder);

bool is_export_folder(const Path& path, std::string_view target);
// Gives a graph that was read from an export folder the origins that are stored there.
Graph with_stored_origins(Graph graph, const Path& folder);

// Gives a graph that was read from an export its source's ports and preprocessing.
void restore_interface(Graph& graph, const Manifest& manifest);

}  // namespace qport
