#include <cmath>
#include <map>
#include <set>

#include "ir/geometry.h"
#include "ir/rewriter.h"
#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/gain_rules.h"
#include "quantizer/reshaping/reshaping.h"
#include "support/text.h"

namespace qport::quantizer {
namespace {

// Both are judgements of what the added operations are worth.
constexpr size_t kGroups = 4;
constexpr double kLeastNoiseRatio = 2;  // a chain is split when that at least halves its predicted noise

// A convolution, functions of one value, a depthwise layer and more such functions. Only the last node's
// result is read from outside.
struct Chain {
  std::vector<size_t> nodes;
  TensorId depthwise_source = 0;
  std::vector<ChannelList> groups;
  bool readers_reorder =
      false;  // its readers' filters take the new order of channels, so no Gather is needed
};

bool is_function_of(const Graph& graph, const Node& node, const std::set<TensorId>& tensors) {
  const auto known = [&](TensorId id) {
    return tensors.contains(id) || (graph.constant(id) != nullptr && graph.type(id).elements() == 1);
  };
  return (node.as<Unary>() != nullptr || node.as<Binary>() != nullptr) &&
         std::ranges::all_of(node.inputs, known);
}

// Appends the node, and the functions of its result that follow. Returns the one tensor that others read.
std::optional<TensorId> append_with_functions(const Calibration& calibration, size_t first,
                                              std::vector<size_t>& nodes) {
  const Graph& graph = calibration.graph;
  std::set<TensorId> tensors;
  std::set<size_t> waiting = {first};
  std::set<TensorId> leaving;
  while (!waiting.empty()) {
    const size_t index = waiting.extract(waiting.begin()).value();
    const Node& node = graph.nodes[index];
    if (index != first && !is_function_of(graph, node, tensors)) {
      std::ranges::copy_if(node.inputs, std::inserter(leaving, leaving.end()),
                           [&](TensorId id) { return tensors.contains(id); });
      continue;
    }
    nodes.push_back(index);
    tensors.insert(node.output);
    if (calibration.uses.is_output(node.output)) leaving.insert(node.output);
    waiting.insert(calibration.uses.consumers(node.output).begin(),
                   calibration.uses.consumers(node.output).end());
  }
  const TensorId last = graph.nodes[nodes.back()].output;
  return leaving == std::set{last} ? std::optional(last) : std::nullopt;
}

std::optional<Chain> find_chain(const Calibration& calibration, size_t first) {
  const Graph& graph = calibration.graph;
  const Node& head = graph.nodes[first];
  if (!is_plain_convolution(graph, head) || layer_groups(head.op) != 1) return std::nullopt;
  Chain chain;
  const std::optional<TensorId> middle = append_with_functions(calibration, first, chain.nodes);
  const bool equalization_is_enough = chain.nodes.size() == 1 && passes_gains(*activation_of(head.op));
  if (!middle || equalization_is_enough || calibration.channels.axis(*middle) != 1) return std::nullopt;
  const std::optional<size_t> depthwise = calibration.uses.sole_consumer(*middle);
  if (!depthwise || !is_depthwise(graph, graph.nodes[*depthwise])) return std::nullopt;
  const std::optional<TensorId> end = append_with_functions(calibration, *depthwise, chain.nodes);
  if (!end) return std::nullopt;
  chain.depthwise_source = *middle;
  chain.readers_reorder = !calibration.uses.is_output(*end) &&
                          std::ranges::all_of(calibration.uses.consumers(*end), [&](size_t index) {
                            const Node& reader = graph.nodes[index];
                            return reader.as<ConvBias>() != nullptr && layer_groups(reader.op) == 1 &&
                                   reader.inputs[kSource] == *end &&
                                   std::ranges::count(reader.inputs, *end) == 1;
                          });
  return chain;
}

// Sorts the channels by range, and cuts them where the predicted noise is least. A group's noise is its
// widest range squared, times its channels' importance.
std::vector<ChannelList> group_by_range(const Calibration& calibration, TensorId head, TensorId middle) {
  const Channels& channels = calibration.channels;
  const auto width = [&](int64_t c) {
    return std::max(calibration.useful_range(channels.id(head, c)).width(),
                    calibration.useful_range(channels.id(middle, c)).width());
  };
  ChannelList order(channels.count(middle));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, width);

  // The search is quadratic in the places where it may cut, so very many channels are taken in runs.
  constexpr int64_t kMostRuns = 2048;
  const int64_t run = ceil_div(std::ssize(order), kMostRuns);
  std::vector<double> run_importance(ceil_div(std::ssize(order), std::max<int64_t>(run, 1)));
  for (int64_t at = 0; at < std::ssize(order); ++at)
    run_importance[at / run] += calibration.importance[channels.id(middle, order[at])];

  struct Cuts {
    double noise = 0;
    std::vector<int64_t> starts;
  };
  std::vector<Cuts> best(run_importance.size() + 1, {kInfinity});  // for the first so many runs
  best[0].noise = 0;
  double unsplit_noise = 0;
  for (size_t round = 0; round < kGroups; ++round) {
    for (int64_t end = std::ssize(run_importance); end > 0; --end) {
      const double widest = std::pow(width(order[std::min(end * run, std::ssize(order)) - 1]), 2);
      double importance = 0;
      for (int64_t start = end - 1; start >= 0; --start) {
        importance += run_importance[start];
        if (best[start].noise + widest * importance >= best[end].noise) continue;
        best[end] = {best[start].noise + widest * importance, best[start].starts};
        best[end].starts.push_back(start * run);
      }
    }
    if (round == 0) unsplit_noise = best.back().noise;
  }
  if (best.back().noise * kLeastNoiseRatio >= unsplit_noise) return {};
  std::vector<int64_t> borders = best.back().starts;
  borders.push_back(std::ssize(order));
  std::vector<ChannelList> groups;
  for (size_t i = 0; i + 1 < borders.size(); ++i)
    groups.emplace_back(order.begin() + borders[i], order.begin() + borders[i + 1]);
  return groups;
}

ChannelList joined(const std::vector<ChannelList>& groups) {
  ChannelList all;
  for (const ChannelList& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

void note_channels(Graph& graph, TensorId id, TensorId original, const ChannelList& channels) {
  const Origin& before = graph.tensors[original].origin;
  Origin origin = {.name = before.name};
  for (const int64_t channel : channels) {
    origin.channels.push_back(before.channels.empty() ? channel : before.channels[channel]);
    if (!before.gains.empty()) origin.gains.push_back(before.gains[channel]);
    if (!before.offsets.empty()) origin.offsets.push_back(before.offsets[channel]);
  }
  graph.tensors[id].origin = std::move(origin);
}

// Builds the chain again for one group of channels.
TensorId build_group(Rewriter& edit, const std::vector<Node>& nodes, const Chain& chain, size_t group) {
  const ChannelList& channels = chain.groups[group];
  std::map<TensorId, TensorId> copies;
  for (const size_t index : chain.nodes) {
    Node node = nodes[index];
    edit.set_name(text("{}#group{}", node.name, group + 1));
    for (TensorId& input : node.inputs) {
      if (copies.contains(input)) input = copies[input];
    }
    if (auto* conv = std::get_if<ConvBias>(&node.op)) {
      if (conv->groups > 1) conv->groups = std::ssize(channels);
      for (const LayerInput operand : {kFilter, kBias})
        node.inputs[operand] = picked(edit.graph(), node.inputs[operand], 0, channels);
    }
    copies[node.output] = edit.add(node.op, node.inputs);
    note_channels(edit.graph(), copies[node.output], node.output, channels);
  }
  return copies[nodes[chain.nodes.back()].output];
}

TensorId build_split(Rewriter& edit, const std::vector<Node>& nodes, const Chain& chain) {
  std::vector<TensorId> parts(chain.groups.size());
  for (size_t group = 0; group < parts.size(); ++group) parts[group] = build_group(edit, nodes, chain, group);
  const Node& last = nodes[chain.nodes.back()];
  edit.set_name(last.name);
  const TensorId whole = edit.add(Concat{1}, parts);
  const ChannelList order = joined(chain.groups);
  note_channels(edit.graph(), chain.readers_reorder ? last.output : whole, last.output, order);
  if (chain.readers_reorder) return whole;
  ChannelList back(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
  return edit.add(Gather{1}, {whole, edit.constant(index_array(back))});
}

}  // namespace

std::optional<Graph> split_channels(const Calibration& calibration, const Settings& settings) {
  if (settings.rules.float_between_layers) return std::nullopt;  // equalization can multiply there instead
  Graph graph = calibration.graph;
  const Plan plan(graph, settings);
  const bool has_gather = settings.rules.rule_for(Gather{}).rule != ScaleRule::FloatOnly;
  // Equalization does as well there, with fewer operations.
  const auto has_own_gate = [&](size_t node) {
    return !settings.options.per_tensor && gated_activation(graph, calibration.uses, node);
  };
  std::map<TensorId, Chain> by_result;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    std::optional<Chain> chain = find_chain(calibration, index);
    if (!chain || !(chain->readers_reorder || has_gather)) continue;
    if (std::ranges::any_of(chain->nodes, has_own_gate)) continue;
    // Part of a chain may be float, and what is still rounded gains as much.
    if (!plan.tensors[graph.nodes[index].output].has_codes &&
        !plan.tensors[chain->depthwise_source].has_codes)
      continue;
    chain->groups = group_by_range(calibration, graph.nodes[index].output, chain->depthwise_source);
    if (chain->groups.empty()) continue;
    const TensorId result = graph.nodes[chain->nodes.back()].output;
    if (chain->readers_reorder) {
      for (const size_t reader : calibration.uses.consumers(result)) {
        graph.nodes[reader].inputs[kFilter] =
            picked(graph, graph.nodes[reader].inputs[kFilter], 1, joined(chain->groups));
      }
    }
    by_result[result] = std::move(*chain);
  }
  if (by_result.empty()) return std::nullopt;
  const std::vector<Node> nodes = graph.nodes;
  rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
    const auto found = by_result.find(node.output);
    return found == by_result.end() ? std::nullopt : std::optional(build_split(edit, nodes, found->second));
  });
  return graph;
}

}  // namespace qport::quantizer
