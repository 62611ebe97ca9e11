#include "ir/product_pairs.h"

#include <cstdlib>

namespace qport {

std::vector<ProductPair> product_pairs(const Graph& graph, const Node& layer) {
  const Shape& filter = graph.shape(layer.inputs[kFilter]);
  const auto [outputs, channels, taps] = split_at(filter, 1);
  std::vector<ProductPair> pairs;
  if (channels == 1 && outputs == layer_groups(layer.op)) return pairs;

  // Both put the channels innermost. ONNX Runtime pairs straight through, and OpenVINO starts afresh at each
  // tap, which differs when the channels are odd in number.
  const auto place = [channels = channels, taps = taps](int64_t k) {
    return k % channels * taps + k / channels;
  };
  for (int64_t k = 0; k + 1 < channels * taps; ++k) {
    const int64_t channel = k % channels;
    const bool within_tap = channel % 2 == 0 && channel + 1 < channels;
    if (k % 2 == 0 || within_tap) pairs.push_back({place(k), place(k + 1)});
  }
  return pairs;
}

bool can_saturate(const Graph& graph, const Node& layer) {
  if (graph.type(layer.inputs[kFilter]).dtype != DataType::QS8) return false;
  const Array filter = graph.constant(layer.inputs[kFilter])->in_layout({});
  const std::span<const int8_t> codes = filter.values<int8_t>();
  const std::vector<ProductPair> pairs = product_pairs(graph, layer);
  const int64_t row_length = split_at(filter.shape(), 0).inner;
  for (int64_t row = 0; row < std::ssize(codes); row += row_length) {
    for (const auto [first, second] : pairs) {
      if (std::abs(codes[row + first] + codes[row + second]) > kLargestPairSum) return true;
    }
  }
  return false;
}

}  // namespace qport
