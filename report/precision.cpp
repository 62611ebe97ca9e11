#include "report/precision.h"

#include <algorithm>
#include <map>

#include "support/text.h"

namespace qport {

std::string Precision::label() const {
  if (!layers) return quantized ? "mixed" : "float";
  const auto [activations, weights] = *layers;
  return activations == weights ? text("int{}", activations)
                                : text("int{}, {}-bit weights", activations, weights);
}

Precision precision_of(const Graph& graph) {
  std::map<Precision::Bits, int64_t> work;
  for (const Node& node : graph.nodes) {
    if (!is_layer(node.op) || !graph.type(node.inputs[kSource]).quantized()) continue;
    const auto bits = [&](LayerInput operand) { return info(graph.type(node.inputs[operand]).dtype).bits; };
    work[{bits(kSource), bits(kFilter)}] += multiply_accumulates(graph, node);
  }
  Precision precision = {.quantized = has_quantized_tensors(graph)};
  if (!work.empty())
    precision.layers =
        std::ranges::max_element(work, {}, [](const auto& entry) { return entry.second; })->first;
  return precision;
}

}  // namespace qport
