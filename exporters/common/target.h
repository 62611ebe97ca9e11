// What a target brings. To add one, fill this in beside the others, and give it a row in formats/table.cpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/rewriter.h"
#include "ir/target_rules.h"
#include "support/files.h"
#include "support/text.h"

namespace qport {

struct ExportedFile {
  std::string name;  // within the folder; empty when the export is this one file
  std::string content;
};

struct Export {
  std::vector<ExportedFile> files;
  std::vector<std::string> notes;  // lines for whoever will ship it
};

inline bool has_extension(const Path& path, std::string_view extension) {
  return lower_case(path.extension().string()) == extension;
}

// Only the name, the rules and the writer are required.
struct Target {
  std::string_view name;
  std::string_view api_levels;  // the help for --api-level

  // Refuses an API level that the target does not have.
  TargetRules (*rules)(std::optional<int> api_level) = nullptr;
  // Whether it also writes what was quantized under other rules.
  bool takes_any_quantization = false;
  bool integer_ports = false;  // whether they can be asked for

  // Applied before calibration, so that each integer tensor on the phone has a measured range.
  std::vector<Rewriter::Rule> (*rewrites)(const TargetRules& rules) = nullptr;
  // Applied at export, to operators that the rules keep in float. Spelled out any sooner, their many small
  // steps would each be rounded to 8 bits.
  std::vector<Rewriter::Rule> (*float_rewrites)(const TargetRules& rules) = nullptr;

  // Refuses all the nodes of a rewritten graph that cannot be written.
  Export (*write)(const Graph& graph, const TargetRules& rules) = nullptr;

  // For a format that only approximates integer arithmetic: what the file calls a node's quantized result.
  // Its read-back is then judged layer by layer.
  std::string (*name_of_codes)(const Node& node) = nullptr;
};

}  // namespace qport
