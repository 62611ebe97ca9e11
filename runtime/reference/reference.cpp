#include "runtime/reference/reference.h"

#include <algorithm>

#include "runtime/reference/parts.h"
#include "support/messages.h"

namespace qport::reference {
namespace {

Array in_type(const Array& array, const TensorType& type, Rounding rounding) {
  if (same_encoding(array.type(), type)) return array.viewed_as(type);
  if (type.dtype == DataType::F32) return dequantize(array);
  if (!type.quantized()) {
    return Array::integers(type, (array.type().quantized() ? dequantize(array) : array).to_integers());
  }
  if (rounding == Rounding::Nnapi) return android_quantize(dequantize(array), type);
  return quantize(dequantize(array), type.dtype, type.quant);
}

Array on_real_values(const Operator& op, std::vector<Array> in, const Shape& shape) {
  for (Array& operand : in) {
    if (operand.type().quantized()) operand = dequantize(operand);
  }
  return std::visit(Overloaded{
                        [&](const MatMul&) { return mat_mul(in[0], in[1], shape); },
                        [&](const Unary& typed) { return unary(typed.function, in[0]); },
                        [&](const Binary& typed) { return binary(typed, in, shape); },
                        [&](const Select&) { return select(in, shape); },
                        [&](const Reduce& typed) { return reduce(typed, in[0], shape); },
                        [&](const ArgMax& typed) { return arg_max(typed, in[0], shape); },
                        [&](const Softmax& typed) { return softmax(typed, in[0]); },
                        [&](const Normalize& typed) { return normalize(typed, in[0]); },
                        [&](const Lrn& typed) { return lrn(typed, in[0]); },
                        [&](const Resize& typed) { return resize(typed, in[0]); },
                        [&](const auto&) { return move_data(op, in, shape); },
                    },
                    op);
}

template <class AnyPool>
Array any_pool(const AnyPool& op, const Array& input, const TensorType& result, bool android_codes) {
  const PoolSpans spans = pool_spans(op, spatial_size(input.shape()));
  if (android_codes && op.kind == PoolKind::Average) return android_average(spans, input, result);
  return pool(op.kind, spans, input);
}

// The result has either its own type already, or real values that are still to be rounded.
Array compute(const Operator& op, const std::vector<Array>& in, const TensorType& result, Rounding rounding) {
  if (is_layer(op)) return layer(op, in, result, rounding);
  if (std::holds_alternative<Convert>(op) || std::holds_alternative<Relayout>(op)) return in[0];

  const auto has_plain_codes = [](const TensorType& type) {
    return type.quantized() && !type.quant.per_channel();
  };
  const bool plain_codes = has_plain_codes(result) && std::ranges::all_of(in, has_plain_codes, &Array::type);
  const bool same_codes = plain_codes && std::ranges::all_of(in, [&](const Array& operand) {
                            return same_encoding(operand.type(), result);
                          });
  if (same_codes && only_moves_data(op)) return move_data(op, in, result.shape);

  const bool android = rounding == Rounding::Nnapi;
  if (const auto* typed = std::get_if<Pool>(&op))
    return any_pool(*typed, in[0], result, android && same_codes);
  if (const auto* typed = std::get_if<AdaptivePool>(&op))
    return any_pool(*typed, in[0], result, android && same_codes);
  if (const auto* typed = std::get_if<Binary>(&op);
      typed && android && plain_codes && typed->kind <= BinaryKind::Mul) {
    return android_binary(*typed, in, result);
  }
  if (const auto* typed = std::get_if<Reduce>(&op);
      typed && android && same_codes && typed->kind == ReduceKind::Mean) {
    return android_mean(*typed, in[0], result);
  }
  return on_real_values(op, in, result.shape);
}

}  // namespace

Array evaluate(const Operator& op, std::span<const Array> inputs, const TensorType& result,
               Rounding rounding) {
  if (result.elements() == 0) return Array(result);
  std::vector<Array> plain;
  for (const Array& input : inputs) plain.push_back(input.in_layout({}));
  const TensorType plain_result = {result.dtype, result.shape, result.quant};
  return in_type(compute(op, plain, plain_result, rounding), plain_result, rounding).in_layout(result.layout);
}

std::vector<Array> run(const Graph& graph, std::span<const Array> inputs) {
  require(inputs.size() == graph.inputs.size(), "the model takes {} inputs, not {}", graph.inputs.size(),
          inputs.size());
  std::vector<Array> values;
  for (const Tensor& tensor : graph.tensors) values.push_back(tensor.value.value_or(Array()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    require(inputs[i].type() == graph.type(port.tensor), "input '{}' must be {}, not {}", port.name,
            to_string(graph.type(port.tensor)), to_string(inputs[i].type()));
    values[port.tensor] = inputs[i];
  }

  const Uses uses(graph);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    std::vector<Array> operands;
    for (const TensorId input : node.inputs) operands.push_back(values[input]);
    values[node.output] = within(
        describe(node), [&] { return evaluate(node.op, operands, graph.type(node.output), graph.rounding); });
    for (const TensorId input : node.inputs) {
      if (!uses.is_output(input) && uses.consumers(input).back() == index) values[input] = Array();
    }
  }

  std::vector<Array> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(values[port.tensor]);
  return outputs;
}

}  // namespace qport::reference
