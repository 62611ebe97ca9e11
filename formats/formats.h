// Every kind of model that qport reads or writes. To add one, add a row to table.cpp.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "converter/converter.h"
#include "exporters/common/target.h"
#include "formats/output_guard.h"

namespace qport {

struct Format {
  std::string_view name;         // in JSON
  std::string_view description;  // in help
  std::string_view extension;    // empty for a model in several files
  // A framework wrote it. It may leave sizes open, and its tensors do not record their origins.
  bool is_source;
  bool (*recognises)(const Path& path);
  // Serves import and read-back alike.
  Graph (*read)(const Path& path, const ImportOptions& options);
  std::optional<Target> target;  // its rules and its writer
};

// A path is of the first format that recognises it.
std::span<const Format> all_formats();
const Format& format_of(const Path& path);
const Format& format_for_target(std::string_view target);
// The target whose single files end as the path does.
std::optional<std::string_view> target_for_ending(const Path& path);

struct Model {
  Graph graph;
  const Format* format = nullptr;
  int64_t bytes = 0;  // of its file; for a model in several files, of its weights
};

Model open_model(const Path& path, const ImportOptions& options = {});

// Refuses an API level that the target does not have.
TargetRules target_rules(std::string_view target, std::optional<int> api_level = {});

// Rewrites a float graph, exactly, into operators that the target has. Refuses, by node, what it cannot
// express.
void lower_for_target(Graph& graph, const TargetRules& rules);

struct ExportOptions {
  std::optional<int> api_level;
  std::string isa;  // for running what is read back
  bool integer_ports = false;
};

struct ExportResult {
  std::vector<std::string> files;  // their names alone
  int64_t bytes = 0;
  // Of what was read back against the graph, on a seeded input. A .qpm is the graph itself, so it has none.
  std::optional<double> worst_sqnr_db;
  std::vector<std::string> notes;
};

// Refuses what the target does not offer.
void check_export_options(std::string_view target, const ExportOptions& options);

// The one way in which a model reaches the disk: written beside its destination, read back, compared with the
// graph, and only then moved into place.
ExportResult export_for_target(const Graph& graph, std::string_view target, const ExportOptions& options,
                               const Path& destination);

}  // namespace qport
