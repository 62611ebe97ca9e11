// What a target brings. To add one, fill this in beside nnapi/ and hiai/, and list it in exporters.cpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/rewriter.h"
#include "ir/target_rules.h"
#include "support/files.h"

namespace qport {

struct Manifest;

struct ExportedFile {
  std::string name;
  std::string content;
};

struct Target {
  std::string_view name;

  // Refuses an API level that the target does not have.
  TargetRules (*rules)(std::optional<int> api_level);

  // Applied before calibration, so that each integer tensor on the phone has a measured range.
  std::vector<Rewriter::Rule> (*rewrites)(const TargetRules& rules);
  // Applied at export, to operators that the rules keep in float. Spelled out any sooner, their many small
  // steps would each be rounded to 8 bits.
  std::vector<Rewriter::Rule> (*float_rewrites)(const TargetRules& rules);

  // Refuses all the nodes of a rewritten graph that cannot be written.
  void (*check)(const Graph& graph, const TargetRules& rules);
  std::vector<ExportedFile> (*write)(const Graph& graph, const TargetRules& rules, const Manifest& manifest);

  // What the target computes from the files, behind the ports that the manifest lists.
  Graph (*read)(const Path& folder, const Manifest& manifest);
};

}  // namespace qport
