#include <algorithm>
#include <array>
#include <cmath>

#include "ir/geometry.h"
#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// A rearrangement is described by the loops, outermost first, that visit its operand in the result's order.
struct Loop {
  int64_t count;
  int64_t stride;
  bool operator==(const Loop&) const = default;
};
using Loops = std::vector<Loop>;

// Equal rearrangements have equal loops once neighbours that continue each other are merged.
Loops merged(const Loops& loops) {
  Loops result;
  for (const Loop& loop : loops) {
    if (loop.count == 1) continue;
    if (!result.empty() && result.back().stride == loop.count * loop.stride) {
      result.back() = {result.back().count * loop.count, loop.stride};
    } else {
      result.push_back(loop);
    }
  }
  return result;
}

// An operator that would give the right shape, with the loops of each of its result's spatial parts.
struct Candidate {
  std::vector<Operator> steps;
  Loops channels;
  Loops rows;
  Loops columns;
};

// The shapes are NCHW, and the strides say how the operand is stored.
std::vector<Candidate> candidates(const Shape& from, const Shape& strides, const Shape& to,
                                  const Shape& split) {
  const auto [c, h, w] = std::array{strides[1], strides[2], strides[3]};
  std::vector<Candidate> found;
  if (from == to) {
    for (const int64_t groups : split) {
      if (groups == 1 || groups >= from[1] || from[1] % groups != 0) continue;
      const int64_t size = from[1] / groups;
      found.push_back(
          {{ChannelShuffle{groups}}, {{size, c}, {groups, size * c}}, {{to[2], h}}, {{to[3], w}}});
    }
  }
  if (const int64_t b = to[2] / from[2];
      b > 1 && to == Shape{from[0], from[1] / b / b, from[2] * b, from[3] * b}) {
    found.push_back(
        {{DepthToSpace{b, true}}, {{to[1], b * b * c}}, {{from[2], h}, {b, b * c}}, {{from[3], w}, {b, c}}});
    found.push_back({{DepthToSpace{b, false}},
                     {{to[1], c}},
                     {{from[2], h}, {b, b * to[1] * c}},
                     {{from[3], w}, {b, to[1] * c}}});
  }
  if (const int64_t b = from[2] / to[2]; b > 1 && from == Shape{to[0], to[1] / b / b, to[2] * b, to[3] * b}) {
    const Loops rows = {{to[2], b * h}};
    const Loops columns = {{to[3], b * w}};
    found.push_back({{SpaceToDepth{b}}, {{b, h}, {b, w}, {from[1], c}}, rows, columns});
    found.push_back(
        {{SpaceToDepth{b}, ChannelShuffle{b * b}}, {{from[1], c}, {b, h}, {b, w}}, rows, columns});
  }
  return found;
}

bool is_channels_last(const Rewriter& build, TensorId x) {
  const std::optional<Node> transpose = build.producer_as<Transpose>(x);
  return transpose && transpose->as<Transpose>()->order == kToNhwc;
}

// Reshape, Transpose, Reshape. On a channels-last map, the transposes that this adds cancel its neighbours.
Replacement from_transpose(Rewriter& build, const Node& node) {
  const Graph& graph = build.graph();
  const std::optional<Node> transpose = build.producer_as<Transpose>(node.inputs[0]);
  const std::optional<Node> first =
      transpose ? build.producer_as<Reshape>(transpose->inputs[0]) : std::nullopt;
  if (!first || !keeps_encoding(graph, *first) || !keeps_encoding(graph, *transpose)) return std::nullopt;
  TensorId x = first->inputs[0];
  if (graph.shape(x).size() != 4 || graph.type(x).elements() == 0) return std::nullopt;

  const Shape split = graph.shape(first->output);
  Loops actual;
  for (const int64_t axis : transpose->as<Transpose>()->order)
    actual.push_back({split[axis], row_major_strides(split)[axis]});

  const bool channels_last = is_channels_last(build, x);
  const auto as_nchw = [&](const Shape& sizes) { return channels_last ? permuted(sizes, kToNchw) : sizes; };
  const Shape from = as_nchw(graph.shape(x));
  const Shape strides = as_nchw(row_major_strides(graph.shape(x)));
  for (const auto& [steps, channels, rows, columns] :
       candidates(from, strides, as_nchw(graph.shape(node.output)), split)) {
    Loops loops = {{from[0], strides[0]}};
    for (const Loops& part :
         channels_last ? std::array{rows, columns, channels} : std::array{channels, rows, columns}) {
      loops.insert(loops.end(), part.begin(), part.end());
    }
    if (merged(loops) != merged(actual)) continue;
    if (channels_last) x = build.transpose(x, kToNchw);
    for (const Operator& step : steps) x = build.add(step, {x});
    return channels_last ? build.transpose(x, kToNhwc) : x;
  }
  return std::nullopt;
}

Replacement from_gather(Rewriter& build, const Node& node) {
  const std::optional<Array> indices = build.value(node.inputs[1]);
  const int64_t channels = build.shape(node.inputs[0])[1];
  if (!indices || node.as<Gather>()->axis != 1 || indices->shape() != Shape{channels} || channels < 4)
    return std::nullopt;
  const std::vector<int64_t> order = indices->to_integers();
  const int64_t size = order[1];
  if (size <= 1 || channels % size != 0) return std::nullopt;
  const int64_t groups = channels / size;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (order[channel] != channel % groups * size + channel / groups) return std::nullopt;
  }
  return build.add(ChannelShuffle{groups}, {node.inputs[0]});
}

// The cells that one or two slices in a row take of a map.
struct Sampling {
  TensorId map;
  std::vector<SliceRange> ranges;
};

std::optional<Sampling> as_sampling(const Rewriter& build, TensorId id, const Shape& map_shape) {
  Sampling found{id, resolve_slice({}, build.shape(id))};
  for (int depth = 0; depth < 2 && build.shape(found.map) != map_shape; ++depth) {
    const std::optional<Node> slice = build.producer_as<Slice>(found.map);
    if (!slice || !keeps_encoding(build.graph(), *slice)) return std::nullopt;
    found.map = slice->inputs[0];
    const std::vector<SliceRange> outer = resolve_slice(*slice->as<Slice>(), build.shape(found.map));
    for (size_t axis = 0; axis < outer.size(); ++axis) {
      SliceRange& range = found.ranges[axis];
      if (outer[axis].step < 1 || outer[axis].step > map_shape[axis]) return std::nullopt;
      range = {outer[axis].start + range.start * outer[axis].step, range.count,
               range.step * outer[axis].step};
    }
  }
  return build.shape(found.map) == map_shape ? std::optional(found) : std::nullopt;
}

// YOLO's "focus": strided slices joined along the channels. Their order becomes a Gather, which a following
// convolution takes into its filter.
Replacement from_slices(Rewriter& build, const Node& node) {
  const int64_t block = std::lround(std::sqrt(node.inputs.size()));
  const Shape part = build.shape(node.inputs[0]);
  if (node.as<Concat>()->axis != 1 || block < 2 || block * block != std::ssize(node.inputs))
    return std::nullopt;
  std::optional<TensorId> map;
  std::vector<int64_t> channels;
  for (const TensorId input : node.inputs) {
    const auto sampling = as_sampling(build, input, {part[0], part[1], part[2] * block, part[3] * block});
    if (!sampling || build.shape(input) != part || map.value_or(sampling->map) != sampling->map)
      return std::nullopt;
    map = sampling->map;
    const SliceRange& rows = sampling->ranges[2];
    const SliceRange& columns = sampling->ranges[3];
    if (rows.step != block || columns.step != block) return std::nullopt;
    for (int64_t channel = 0; channel < part[1]; ++channel) {
      channels.push_back((rows.start * block + columns.start) * part[1] + channel);
    }
  }
  const TensorId stacked = build.add(SpaceToDepth{block}, {*map});
  if (std::ranges::adjacent_find(channels, std::greater_equal{}) == channels.end()) return stacked;
  const TensorId order = build.constant(Array::integers({DataType::I64, {std::ssize(channels)}}, channels));
  return build.add(Gather{1}, {stacked, order});
}

}  // namespace

Replacement recognise_shuffles(Rewriter& build, const Node& node) {
  const TensorType result = build.type(node.output);
  if (result.rank() != 4 || result.elements() == 0 || !keeps_encoding(build.graph(), node))
    return std::nullopt;
  if (node.as<Reshape>()) return from_transpose(build, node);
  if (node.as<Gather>() && build.shape(node.inputs[0]).size() == 4) return from_gather(build, node);
  return node.as<Concat>() ? from_slices(build, node) : std::nullopt;
}

}  // namespace qport::passes
