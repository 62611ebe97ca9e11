// Feature maps whose channels run side by side and never mix, from the convolutions that write them to those
// that read them. A channel of such a bundle can be repeated: its readers then take the mean of the copies.
#pragma once

#include <set>
#include <vector>

#include "ir/graph.h"

namespace qport::quantizer {

using ChannelList = std::vector<int64_t>;

struct Bundle {
  int64_t channels = 0;
  std::set<TensorId> tensors;
  std::set<size_t> nodes;    // that give those
  std::set<size_t> readers;  // the convolutions that mix them
};

// In the order of their first nodes. Each lets gains through, at least with layers for its gates.
std::vector<Bundle> find_bundles(const Graph& graph, const Uses& uses);

// Gives the bundle these channels in place of its own. Each has to be there at least once.
void repeat_channels(Graph& graph, const Bundle& bundle, const ChannelList& channels);

bool is_plain_convolution(const Graph& graph, const Node& node);
bool is_depthwise(const Graph& graph, const Node& node);

Array index_array(const ChannelList& indices);
// Those entries of a constant along an axis, as a new constant.
TensorId picked(Graph& graph, TensorId constant, int64_t axis, const ChannelList& indices);

// Multiplies each entry along the axis by its factor.
void scale_along(Array& array, int64_t axis, const std::vector<float>& factors);

}  // namespace qport::quantizer
