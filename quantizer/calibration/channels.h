// Numbers every channel of every real activation, and says which channels flow into which.
#pragma once

#include <numeric>
#include <optional>
#include <ranges>
#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

using ChannelId = size_t;

// A result channel that reads just this one channel of the operand.
struct ChannelLink {
  ChannelId from;
  ChannelId to;
};

class Channels {
 public:
  explicit Channels(const Graph& graph);

  size_t total() const { return first_.back(); }
  // Constants and integer tensors have no channels.
  int64_t count(TensorId tensor) const { return static_cast<int64_t>(first_[tensor + 1] - first_[tensor]); }
  auto of(TensorId tensor) const { return std::views::iota(first_[tensor], first_[tensor + 1]); }
  // A tensor without an axis is one channel, which stands for every index.
  std::optional<int64_t> axis(TensorId tensor) const { return axes_[tensor]; }
  ChannelId id(TensorId tensor, int64_t index) const { return first_[tensor] + (axes_[tensor] ? index : 0); }

  // Empty when the node mixes the operand's channels.
  const std::vector<ChannelLink>& links(size_t node, size_t operand) const { return links_[node][operand]; }

 private:
  std::vector<std::vector<ChannelLink>> trace_links(const Graph& graph, const Node& node) const;
  std::vector<std::vector<ChannelLink>> trace_movement(const Graph& graph, const Node& node) const;

  std::vector<std::optional<int64_t>> axes_;
  std::vector<ChannelId> first_;
  std::vector<std::vector<std::vector<ChannelLink>>> links_;
};

// Union-find.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t find(size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void unite(size_t first, size_t second) { parents_[find(first)] = find(second); }

 private:
  std::vector<size_t> parents_;
};

// The constant by which the node multiplies its first operand, if it is a Mul by several values along one
// axis.
const Array* channel_factors(const Graph& graph, const Node& node);

// A layer's filter seen as [outputs, inputs of one group, taps].
struct FilterShape {
  FilterShape(const Graph& graph, const Node& layer);

  int64_t fan_in() const { return group_inputs * taps; }
  int64_t group_outputs() const { return outputs / groups; }
  int64_t source_channel(int64_t output, int64_t input) const {
    return output / group_outputs() * group_inputs + input;
  }

  // Calls visit(output, source channel, its taps' weights).
  template <class Float, class Visitor>
  void for_each_kernel(std::span<Float> weights, const Visitor& visit) const {
    for (int64_t output = 0; output < outputs; ++output) {
      const int64_t first_channel = source_channel(output, 0);
      for (int64_t input = 0; input < group_inputs; ++input) {
        visit(output, first_channel + input, weights.subspan(output * fan_in() + input * taps, taps));
      }
    }
  }

  int64_t groups;
  int64_t outputs;
  int64_t group_inputs;
  int64_t taps;
};

}  // namespace qport::quantizer
