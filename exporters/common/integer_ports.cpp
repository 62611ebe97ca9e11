#include "exporters/common/integer_ports.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/verifier.h"
#include "support/messages.h"

namespace qport {
namespace {

// Whether the result can have the codes of the first operand.
bool stays_in_range(const Node& node) {
  if (const auto* pad = node.as<Pad>()) return pad->value == 0;
  if (const auto* unary = node.as<Unary>())
    return unary->function.is_clamp() && unary->function.low <= 0 && unary->function.high >= 0;
  return (passes_values_on(node.op) || is_pool(node.op)) &&
         data_operands(node.op, std::span(node.inputs)).size() == 1;
}

bool gives_probabilities(const Node& node) {
  if (const auto* softmax = node.as<Softmax>()) return !softmax->logarithm;
  return node.as<Unary>() && node.as<Unary>()->function.kind == FunctionKind::Sigmoid;
}

void give_integer_input(Graph& graph, const Uses& uses, const Port& port) {
  std::vector<TensorId> reals = {port.tensor};
  std::optional<Encoding> coarsest;
  for (size_t next = 0; next < reals.size(); ++next) {
    for (const size_t reader : uses.consumers(reals[next])) {
      const Node& node = graph.nodes[reader];
      const TensorType& result = graph.type(node.output);
      if (node.as<Convert>() && result.quantized()) {
        if (!coarsest || result.quant.scale > coarsest->quant.scale) coarsest = encoding_of(result);
        continue;
      }
      require(only_moves_data(node.op) && stays_in_range(node),
              "input '{}' cannot take codes, since {} reads it in float; leave out --integer-ports",
              port.name, describe(node));
      reals.push_back(node.output);
    }
  }
  require(coarsest.has_value(), "input '{}' reaches no integer layer; leave out --integer-ports", port.name);
  for (const TensorId id : reals)
    graph.tensors[id].type = {coarsest->dtype, graph.shape(id), coarsest->quant};
}

// The float steps after the last codes are taken again on the codes.
TensorId integer_output(Graph& graph, const Uses& uses, const Port& port) {
  std::vector<Node> tail;
  TensorId codes = port.tensor;
  while (!graph.type(codes).quantized()) {
    const std::optional<size_t> producer = uses.producer(codes);
    require(producer.has_value(), "output '{}' comes from no integer layer; leave out --integer-ports",
            port.name);
    const Node& node = graph.nodes[*producer];
    const bool suits_codes =
        node.as<Convert>() || node.as<ArgMax>() || stays_in_range(node) || gives_probabilities(node);
    if (!suits_codes && graph.type(port.tensor).dtype != DataType::F32) return port.tensor;
    require(suits_codes,
            "output '{}' cannot give codes, since {} computes it in float; cut the model before that with "
            "--outputs, or "
            "leave out --integer-ports",
            port.name, describe(node));
    tail.push_back(node);
    codes = node.inputs[0];
  }
  Builder build(graph);
  for (auto node = tail.rbegin(); node != tail.rend(); ++node) {
    const TensorType source = graph.type(codes);
    const Tensor old = graph.tensors[node->output];
    if (node->as<Convert>() && source.quantized() && old.type.dtype == DataType::F32) continue;
    Encoding result = encoding_of(source.quantized() && old.type.dtype == DataType::F32 ? source : old.type);
    if (gives_probabilities(*node) && source.quantized())
      result.quant = source.dtype == DataType::QS16
                         ? Quantization{0x1p-15F}
                         : Quantization{0x1p-8F, {}, {info(source.dtype).lowest_code}};
    node->inputs[0] = codes;
    build.set_name(node->name);
    codes = build.add(node->op, node->inputs, result);
    graph.tensors[codes].origin = old.origin;
  }
  return codes;
}

}  // namespace

void give_integer_ports(Graph& graph) {
  require(has_quantized_tensors(graph),
          "--integer-ports needs a quantized model; give it to 'qport quantize'");
  const Uses uses(graph);
  for (const Port& port : graph.inputs) {
    if (graph.type(port.tensor).dtype == DataType::F32) give_integer_input(graph, uses, port);
  }
  for (Port& port : graph.outputs) port.tensor = integer_output(graph, uses, port);
  remove_dead_code(graph);
  verify(graph);
}

}  // namespace qport
