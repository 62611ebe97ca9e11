// On x86 without VNNI, ONNX Runtime and OpenVINO multiply uint8 by int8 with vpmaddubsw, which adds two
// neighbouring products in 16 bits and saturates. This says which weights are neighbours there.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace qport {

// 255 x 128 fits 16 bits, and 255 x 129 does not. Weights of opposite signs are therefore always safe.
inline constexpr int kLargestPairSum = 128;

// Two places among the weights of one output.
struct ProductPair {
  int64_t first;
  int64_t second;
};

// None for a depthwise layer, whose kernels widen first.
std::vector<ProductPair> product_pairs(const Graph& graph, const Node& layer);

// Whether some input makes an integer layer saturate there.
bool can_saturate(const Graph& graph, const Node& layer);

}  // namespace qport
