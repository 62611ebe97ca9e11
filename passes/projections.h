// Follows channels through the reshapes, transposes and slices that cut a layer's result into heads, where
// they no longer lie along one axis. The operators are run on tags, so no arrangement needs a rule of its
// own.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace qport::passes {

// A node's index, and one of its operands.
using Operand = std::pair<size_t, size_t>;

// Whether the result holds nothing but elements of the first operand.
bool only_rearranges(const Graph& graph, const Node& node);

struct Trace {
  // For the first tensor and all that rearranging makes of it: each element's tag, as I32.
  std::map<TensorId, Array> tags;
  std::set<Operand> readers;  // of those tensors, other than the rearranging nodes
  bool reaches_an_output = false;
};

Trace trace_tags(const Graph& graph, const Uses& uses, TensorId first, Array tags);

// Tags that give each element's index along the axis.
Array tags_along(const Shape& shape, int64_t axis);
// The tags without that axis, if they do not change along it.
std::optional<Array> without_axis(const Array& tags, int64_t axis);

// An operand that is made of channels of a linear float layer, which nothing else reads. Those channels may
// therefore be scaled and shifted, if the reader makes up for it.
struct Projection {
  size_t layer;
  Array channels;                 // of the layer, for each element of the operand
  std::vector<TensorId> tensors;  // all that lie between
};

std::optional<Projection> projection_of(const Graph& graph, const Uses& uses, Operand operand);

// Channel c becomes (value - offsets[c]) * gains[c].
struct ChannelMap {
  explicit ChannelMap(int64_t channels) : gains(channels, 1), offsets(channels, 0) {}

  bool has_offsets() const {
    return std::ranges::any_of(offsets, [](float offset) { return offset != 0; });
  }

  std::vector<float> gains;
  std::vector<float> offsets;
};

// Whether a layer is float, and has a bias for each channel that the functions below can change.
bool has_plain_weights(const Graph& graph, const Node& layer);
// Whether every tap of the filter always meets the source, so that an offset can go into the bias.
bool reads_no_padding(const Graph& graph, const Node& layer);

// Both give the layer new constants. The first makes its linear part write mapped channels. The second makes
// it give its old result from a mapped source.
void map_result(Graph& graph, Node& layer, const ChannelMap& map);
void map_source(Graph& graph, Node& layer, const ChannelMap& map);

}  // namespace qport::passes
