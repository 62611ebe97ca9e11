// A channel that lies to one side of zero wastes codes. A linear layer's bias can take its mean away, and the
// bias of an unpadded reader put it back. Sums, pools and moves between them carry the means along, so a
// whole residual stream is centred at no cost in time.
#include <cmath>

#include "quantizer/reshaping/gain_rules.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/reshaping/spreads.h"

namespace qport::quantizer {
namespace {

// By how much a region's predicted noise has to fall, since centring costs one more run of calibration. The
// models of docs/accuracy.md that were tried reach 1.1 at most, and gained nothing on calibration images.
constexpr double kWorthCentring = 1.2;

bool gives_offsets(const Graph& graph, const Node& node) {
  return passes::has_plain_weights(graph, node) && !node.has_residual() &&
         activation_of(node.op)->is_identity();
}

bool takes_offsets(const Graph& graph, const Node& node, size_t operand) {
  return operand == kSource && passes::has_plain_weights(graph, node) &&
         passes::reads_no_padding(graph, node);
}

class Centring {
 public:
  Centring(const Calibration& calibration, const Settings& settings)
      : calibration_(calibration),
        graph_(calibration.graph),
        channels_(calibration.channels),
        plan_(graph_, settings),
        regions_(graph_.tensors.size()),
        offsets_(channels_.total()) {
    carry_means(find_shiftable());
    drop_idle_regions();
  }

  std::optional<Graph> apply() const {
    if (std::ranges::all_of(offsets_, [](float offset) { return offset == 0; })) return std::nullopt;
    Graph graph = graph_;
    for (Node& node : graph.nodes) {
      if (is_layer(node.op)) {
        if (const auto map = map_of(node.inputs[kSource])) passes::map_source(graph, node, *map);
      }
      const std::optional<passes::ChannelMap> map = map_of(node.output);
      if (!map) continue;
      if (is_layer(node.op)) passes::map_result(graph, node, *map);
      record_map(graph.tensors[node.output].origin, channels_.axis(node.output).value(), *map);
    }
    remove_dead_code(graph);
    return graph;
  }

 private:
  // By tensor: whether every way from it ends in a bias.
  std::vector<bool> find_shiftable() const {
    std::vector<bool> may_shift(graph_.tensors.size());
    for (TensorId id = 0; id < may_shift.size(); ++id)
      may_shift[id] = channels_.axis(id) && !calibration_.uses.is_output(id);
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      const Node& node = graph_.nodes[index];
      const bool passes = passes_offsets(graph_, node) && may_shift[node.output];
      for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
        const bool is_carried = passes && !channels_.links(index, operand).empty();
        if (!is_carried && !takes_offsets(graph_, node, operand)) may_shift[node.inputs[operand]] = false;
      }
    }
    return may_shift;
  }

  void carry_means(const std::vector<bool>& may_shift) {
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      if (!may_shift[node.output]) continue;
      if (gives_offsets(graph_, node)) {
        for (const ChannelId channel : channels_.of(node.output))
          offsets_[channel] = static_cast<float>(calibration_.statistics[channel].mean());
      }
      for (size_t operand = 0; operand < node.inputs.size() && !is_layer(node.op); ++operand) {
        if (!may_shift[node.inputs[operand]]) continue;
        regions_.unite(node.inputs[operand], node.output);
        const bool is_subtracted =
            operand == 1 && node.as<Binary>() && node.as<Binary>()->kind == BinaryKind::Sub;
        for (const auto [from, to] : channels_.links(index, operand))
          offsets_[to] += is_subtracted ? -offsets_[from] : offsets_[from];
      }
    }
  }

  // Judged as if gains then made every channel reach equally far.
  void drop_idle_regions() {
    std::vector<double> before(graph_.tensors.size());
    std::vector<double> after(graph_.tensors.size());
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (!plan_.tensors[id].has_codes) continue;
      const std::vector<Spread> spreads = spreads_of(calibration_, id);
      for (int64_t c = 0; c < std::ssize(spreads); ++c) {
        const ChannelId channel = channels_.id(id, c);
        const double weight =
            calibration_.importance[channel] * static_cast<double>(calibration_.statistics[channel].values);
        before[regions_.find(id)] += weight * std::pow(spreads[c].reach_from(0), 2);
        after[regions_.find(id)] += weight * std::pow(spreads[c].reach_from(offsets_[channel]), 2);
      }
    }
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (before[regions_.find(id)] > kWorthCentring * after[regions_.find(id)]) continue;
      for (const ChannelId channel : channels_.of(id)) offsets_[channel] = 0;
    }
  }

  std::optional<passes::ChannelMap> map_of(TensorId id) const {
    passes::ChannelMap map(channels_.count(id));
    std::ranges::transform(channels_.of(id), map.offsets.begin(), [&](ChannelId c) { return offsets_[c]; });
    return map.has_offsets() ? std::optional(std::move(map)) : std::nullopt;
  }

  const Calibration& calibration_;
  const Graph& graph_;
  const Channels& channels_;
  Plan plan_;
  DisjointSets regions_;        // of tensors whose offsets depend on each other
  std::vector<float> offsets_;  // by channel
};

}  // namespace

std::optional<Graph> centre_channels(const Calibration& calibration, const Settings& settings) {
  return Centring(calibration, settings).apply();
}

}  // namespace qport::quantizer
