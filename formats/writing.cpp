#include <algorithm>

#include "evaluation/running/read_back.h"
#include "exporters/common/fit_quantized.h"
#include "exporters/common/integer_ports.h"
#include "exporters/common/origins.h"
#include "formats/formats.h"
#include "passes/rewrites/rewrites.h"
#include "support/messages.h"

namespace qport {
namespace {

std::vector<Rewriter::Rule> all_rewrites_of(const Target& target, const TargetRules& rules) {
  std::vector<Rewriter::Rule> all;
  for (const auto list : {target.rewrites, target.float_rewrites}) {
    if (list) std::ranges::copy(list(rules), std::back_inserter(all));
  }
  return all;
}

// The graph as it is written: every rewrite has been applied to whatever is in float.
Graph fully_rewritten(Graph graph, const Target& target, const TargetRules& rules) {
  const std::vector<Rewriter::Rule> all = all_rewrites_of(target, rules);
  if (!all.empty()) rewrites::apply(graph, all);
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

void require_same_level(const Graph& graph, std::optional<int> api_level) {
  require(!api_level || !graph.api_level || api_level == graph.api_level,
          "{}: quantized for API level {}; quantize the float model with --api-level {}",
          quantized_nodes(graph), graph.api_level.value_or(0), api_level.value_or(0));
}

// A float rewrite moves a value by its last bit, which the next integer layer may round into a whole step. An
// integer model that needed one is therefore held against the graph that was written.
double validate(const Graph& graph, const Graph& written, const Graph& read_back,
                const ReadBackOptions& options) {
  if (!has_quantized_tensors(graph) || written.nodes.size() == graph.nodes.size()) {
    return check_read_back(graph, read_back, options);
  }
  check_read_back(written, read_back, options);
  return measure_read_back(graph, read_back, options.isa);
}

}  // namespace

const Format& format_for_target(std::string_view target) {
  std::vector<std::string_view> names;
  for (const Format& format : all_formats()) {
    if (!format.target) continue;
    if (format.target->name == target) return format;
    names.push_back(format.target->name);
  }
  refuse("there is no target '{}'; there are {}", target, join(names));
}

std::optional<std::string_view> target_for_ending(const Path& path) {
  for (const Format& format : all_formats()) {
    if (format.target && !format.extension.empty() && has_extension(path, format.extension))
      return format.target->name;
  }
  return std::nullopt;
}

TargetRules target_rules(std::string_view target, std::optional<int> api_level) {
  TargetRules rules = format_for_target(target).target->rules(api_level);
  require(rules.api_level || !api_level, "target '{}' has no API levels; leave out --api-level", target);
  return rules;
}

void lower_for_target(Graph& graph, const TargetRules& rules) {
  const Target& target = *format_for_target(rules.name).target;
  if (!target.rewrites) return;
  require(!has_quantized_tensors(graph), "{}: quantized already; {} needs the float model",
          quantized_nodes(graph), target.name);
  rewrites::apply(graph, target.rewrites(rules));
  target.write(fully_rewritten(graph, target, rules), rules);  // so that calibration is not spent in vain
}

void check_export_options(std::string_view target, const ExportOptions& options) {
  std::vector<std::string_view> endings;
  for (const Format& format : all_formats()) {
    if (format.target && format.target->integer_ports) endings.push_back(format.extension);
  }
  require(!options.integer_ports || format_for_target(target).target->integer_ports,
          "--integer-ports is only for an output that ends in {}", join(endings, " or "));
}

ExportResult export_for_target(const Graph& graph, std::string_view target_name, const ExportOptions& options,
                               const Path& destination) {
  check_export_options(target_name, options);
  const Format& format = format_for_target(target_name);
  const Target& target = *format.target;
  if (has_quantized_tensors(graph) && graph.target == target.name)
    require_same_level(graph, options.api_level);
  const bool own_level = !options.api_level && graph.target == target.name;
  TargetRules rules = target_rules(target.name, own_level ? graph.api_level : options.api_level);
  if (has_quantized_tensors(graph)) rules.most_depthwise_taps.reset();  // the pieces would have no scales
  const bool foreign_scales =
      has_quantized_tensors(graph) && graph.target != target.name && !target.takes_any_quantization;
  Graph model = graph;
  if (foreign_scales) rewrites::give_float_ports(model);
  Graph fitted = model;
  ExportResult result;
  if (foreign_scales) result.notes = rewrites::fit_quantized(fitted, rules, all_rewrites_of(target, rules));
  if (options.integer_ports) give_integer_ports(fitted);
  const Graph written = fully_rewritten(fitted, target, rules);
  const Export exported = target.write(written, rules);
  std::ranges::copy(exported.notes, std::back_inserter(result.notes));

  const bool folder = format.extension.empty();
  for (const ExportedFile& file : exported.files) {
    result.files.push_back(folder ? file.name : destination.filename().string());
    result.bytes += std::ssize(file.content);
  }
  if (folder) {
    result.files.emplace_back(kOriginsFile);
    for (const std::string& file : result.files) require_replaceable(destination / file);
  }

  StagedOutput staged(destination);
  for (const ExportedFile& file : exported.files)
    write_file(folder ? staged.path() / file.name : staged.path(), file.content);
  if (target.name != kNativeTarget) {
    within(text("{} failed its check and was not written", destination.string()), [&] {
      const Graph read_back = format.read(staged.path(), {});
      result.worst_sqnr_db = validate(fitted, written, read_back, {options.isa, target.name_of_codes});
      if (foreign_scales) result.worst_sqnr_db = measure_read_back(model, read_back, options.isa);
      if (folder) write_file(staged.path() / kOriginsFile, trace_origins(written, read_back));
    });
  }
  staged.commit();
  return result;
}

}  // namespace qport
