#include <cmath>

#include "passes/attention.h"
#include "passes/passes.h"
#include "passes/projections.h"

namespace qport::passes {
namespace {

// A float Mul or Div by one constant: which operand that is, and the factor.
struct Scaling {
  size_t constant_operand;
  float factor;
};

std::optional<Scaling> as_scaling(const Graph& graph, const Node& node) {
  const auto* binary = node.as<Binary>();
  if (binary == nullptr || !binary->is_any_of({BinaryKind::Mul, BinaryKind::Div}) ||
      !binary->activation.is_identity() || graph.type(node.output).dtype != DataType::F32)
    return std::nullopt;
  const bool multiplies = binary->kind == BinaryKind::Mul;
  const size_t operand = multiplies && graph.constant(node.inputs[0]) != nullptr ? 0 : 1;
  const Array* constant = graph.constant(node.inputs[operand]);
  if (constant == nullptr || constant->dtype() != DataType::F32 || constant->elements() != 1)
    return std::nullopt;
  const float factor = multiplies ? constant->values<float>()[0] : 1 / constant->values<float>()[0];
  return std::isnormal(factor) ? std::optional(Scaling{operand, factor}) : std::nullopt;
}

// The tensor is no longer the source model's, but copies of this graph can still be held against each other.
void mark_as_scaled(Tensor& tensor) {
  if (!tensor.origin.name.empty() && !tensor.origin.name.ends_with("#scaled"))
    tensor.origin.name += "#scaled";
}

// Gives the node's factor to the projection behind `operand`, and leaves it a factor of 1.
bool move_factor(Graph& graph, const Uses& uses, size_t index, const Scaling& scaling, Operand operand) {
  const std::optional<Projection> projection = projection_of(graph, uses, operand);
  if (!projection) return false;
  Node& layer = graph.nodes[projection->layer];
  ChannelMap map(graph.shape(layer.inputs[kFilter])[0]);
  for (const int32_t channel : projection->channels.values<int32_t>()) map.gains[channel] = scaling.factor;
  map_result(graph, layer, map);
  mark_as_scaled(graph.tensors[layer.output]);
  for (const TensorId id : projection->tensors) mark_as_scaled(graph.tensors[id]);
  TensorId& constant = graph.nodes[index].inputs[scaling.constant_operand];
  constant = graph.add_constant(Array::floats(graph.shape(constant), {1}), "one");
  return true;
}

void fold_scale_of_operand(Graph& graph, const Uses& uses, TensorId operand) {
  std::optional<size_t> index = uses.producer(operand);
  while (index && only_rearranges(graph, graph.nodes[*index]))
    index = uses.producer(graph.nodes[*index].inputs[0]);
  if (const std::optional<Scaling> scaling = index ? as_scaling(graph, graph.nodes[*index]) : std::nullopt)
    move_factor(graph, uses, *index, *scaling, {*index, 1 - scaling->constant_operand});
}

void fold_scale_of_scores(Graph& graph, const Uses& uses, size_t product) {
  const TensorId scores = graph.nodes[product].output;
  const std::optional<size_t> index = uses.sole_consumer(scores);
  const std::optional<Scaling> scaling = index ? as_scaling(graph, graph.nodes[*index]) : std::nullopt;
  if (scaling && move_factor(graph, uses, *index, *scaling, {product, 0}))
    mark_as_scaled(graph.tensors[scores]);
}

}  // namespace

void fold_attention_scales(Graph& graph) {
  const Uses uses(graph);
  for (const Attention& attention : find_attentions(graph, uses)) {
    for (const TensorId operand : graph.nodes[attention.scores].inputs)
      fold_scale_of_operand(graph, uses, operand);
    fold_scale_of_scores(graph, uses, attention.scores);
  }
}

}  // namespace qport::passes
