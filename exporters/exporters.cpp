#include "exporters/exporters.h"

#include <algorithm>
#include <array>

#include "exporters/common/manifest.h"
#include "exporters/common/origins.h"
#include "exporters/common/read_back.h"
#include "exporters/hiai/hiai.h"
#include "exporters/nnapi/nnapi.h"
#include "exporters/rewrites/rewrites.h"
#include "support/messages.h"

namespace qport {
namespace {

const Target& find_target(std::string_view name) {
  static const std::array targets = {nnapi::target(), hiai::target()};
  std::vector<std::string_view> names;
  for (const Target& target : targets) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  refuse("there is no target '{}'; those with an export folder are {}", name, join(names));
}

// The graph as it is written: every rewrite has been applied to whatever is in float.
Graph fully_rewritten(Graph graph, const Target& target, const TargetRules& rules) {
  std::vector<Rewriter::Rule> all = target.rewrites(rules);
  std::ranges::copy(target.float_rewrites(rules), std::back_inserter(all));
  rewrites::apply(graph, all);
  return graph;
}

std::string quantized_nodes(const Graph& graph) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    const auto is_quantized = [&](TensorId id) { return graph.type(id).quantized(); };
    if (std::ranges::any_of(node.inputs, is_quantized)) names.push_back(describe(node));
  }
  const size_t count = names.size();
  names.resize(std::min(count, kMostNamed));
  return join(names) + (count > kMostNamed ? text(" and {} more", count - kMostNamed) : "");
}

void require_quantized_for(const Graph& graph, std::string_view target, std::optional<int> api_level) {
  require(
      graph.target == target,
      "{}: quantized for target '{}', whose rules are not {}'s; quantize the float model with --target {}",
      quantized_nodes(graph), graph.target, target, target);
  require(!api_level || !graph.api_level || api_level == graph.api_level,
          "{}: quantized for API level {}; quantize the float model with --api-level {}",
          quantized_nodes(graph), graph.api_level.value_or(0), api_level.value_or(0));
}

// An app's own folder may well hold a main.c or a CMakeLists.txt.
void require_nothing_lost(const Path& folder, const std::vector<std::string>& files) {
  if (looks_like_export(folder)) return;
  for (const std::string& file : files) {
    std::error_code ignored;
    require(!std::filesystem::exists(folder / file, ignored),
            "{}: it would be replaced, and is not part of an earlier export; export to a folder of its own",
            (folder / file).string());
  }
}

// A float rewrite moves a value by its last bit, which the next integer layer may round into a whole step. An
// integer model that needed one is therefore held against the graph that was written.
double validate(const Graph& graph, const Graph& written, const Graph& read_back) {
  if (!has_quantized_tensors(graph) || written.nodes.size() == graph.nodes.size()) {
    return check_read_back(graph, read_back);
  }
  check_read_back(written, read_back);
  return measure_read_back(graph, read_back);
}

}  // namespace

TargetRules target_rules(std::string_view target, std::optional<int> api_level) {
  TargetRules rules = target == kNativeTarget ? TargetRules{} : find_target(target).rules(api_level);
  require(rules.api_level || !api_level, "target '{}' has no API levels; leave out --api-level", target);
  return rules;
}

void lower_for_target(Graph& graph, const TargetRules& rules) {
  if (rules.name == kNativeTarget) return;
  const Target& target = find_target(rules.name);
  require(!has_quantized_tensors(graph), "{}: quantized already; {} needs the float model",
          quantized_nodes(graph), target.name);
  rewrites::apply(graph, target.rewrites(rules));
  target.check(fully_rewritten(graph, target, rules), rules);
}

ExportResult export_for_target(const Graph& graph, std::string_view target_name, std::optional<int> api_level,
                               const Path& folder) {
  const Target& target = find_target(target_name);
  if (has_quantized_tensors(graph)) require_quantized_for(graph, target.name, api_level);
  const TargetRules rules =
      target_rules(target.name, !api_level && graph.target == target.name ? graph.api_level : api_level);

  const Manifest manifest = manifest_of(graph, target.name, rules.api_level);
  const Graph written = fully_rewritten(graph, target, rules);
  std::vector<ExportedFile> files = target.write(written, rules, manifest);
  files.push_back({std::string(kManifestFile), to_json(manifest)});
  ExportResult result;
  for (const ExportedFile& file : files) result.files.push_back(file.name);
  result.files.emplace_back(kOriginsFile);
  require_nothing_lost(folder, result.files);

  StagedOutput staged(folder);
  for (const ExportedFile& file : files) write_file(staged.path() / file.name, file.content);
  const Graph read_back = read_export(staged.path());
  result.worst_sqnr_db = validate(graph, written, read_back);
  write_file(staged.path() / kOriginsFile, trace_origins(written, read_back));
  staged.commit();
  return result;
}

bool looks_like_export(const Path& path) {
  if (is_folder(path)) return is_file(path / kManifestFile);
  return lower_case(path.extension().string()) == ".om";
}

Graph read_export(const Path& path) {
  if (!is_folder(path)) return hiai::read_om_file(path);

  const Path file = path / kManifestFile;
  const FileContent content = read_file(file);
  const Manifest manifest = within(file.string(), [&] { return parse_manifest(content.text()); });
  Graph graph = within(file.string(), [&] { return find_target(manifest.target); }).read(path, manifest);
  if (const Path origins = path / kOriginsFile; is_file(origins)) {
    within(origins.string(), [&] { restore_origins(graph, read_file(origins).text()); });
  }
  return graph;
}

}  // namespace qport
