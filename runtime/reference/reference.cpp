#include "runtime/reference/reference.h"

#include <algorithm>

#include "ir/integer_product.h"
#include "runtime/reference/parts.h"
#include "runtime/reference/product.h"
#include "support/messages.h"

namespace qport::reference {
namespace {

Array in_type(const Array& array, const TensorType& type, Rounding rounding) {
  if (same_encoding(array.type(), type)) return array.viewed_as(type);
  if (type.dtype == DataType::F32) return dequantize(array);
  if (!type.quantized()) {
    return Array::integers(type, (array.type().quantized() ? dequantize(array) : array).to_integers());
  }
  if (rounding == Rounding::FixedPoint) return android_quantize(dequantize(array), type);
  return quantize(dequantize(array), type.dtype, type.quant);
}

std::vector<Array> real_values(std::vector<Array> in) {
  for (Array& operand : in) {
    if (operand.type().quantized()) operand = dequantize(operand);
  }
  return in;
}

template <class Op, class... Ops>
concept OneOf = (std::same_as<Op, Ops> || ...);

template <class AnyPool>
Array any_pool(const AnyPool& op, const Array& input, const TensorType& result, bool android_codes) {
  const PoolSpans spans = pool_spans(op, spatial_size(input.shape()));
  if (android_codes && op.kind == PoolKind::Average) return android_average(spans, input, result);
  return pool(op.kind, spans, input);
}

// The result has either its own type already, or real values that are still to be rounded.
Array compute(const Operator& op, const std::vector<Array>& in, const TensorType& result, Rounding rounding) {
  const auto has_plain_codes = [](const TensorType& type) {
    return type.quantized() && !type.quant.per_channel();
  };
  const bool plain_codes = has_plain_codes(result) && std::ranges::all_of(in, has_plain_codes, &Array::type);
  const bool same_codes = plain_codes && std::ranges::all_of(in, [&](const Array& operand) {
                            return same_encoding(operand.type(), result);
                          });
  const bool android = rounding == Rounding::FixedPoint;
  const Shape& shape = result.shape;
  const auto real = [&](size_t operand) { return real_values({in[operand]})[0]; };
  // There is no case for "any other", so an operator without a definition does not compile.
  return std::visit(
      Overloaded{
          [&](const OneOf<ConvBias, Deconv, Dense> auto&) { return layer(op, in, result, rounding); },
          [&](const OneOf<Convert, Relayout> auto&) { return in[0]; },
          [&](const OneOf<Pool, AdaptivePool> auto& typed) {
            return any_pool(typed, in[0], result, android && same_codes);
          },
          [&](const std::convertible_to<Movement> auto& typed) {
            return move_data(typed, same_codes ? in : real_values(in), shape);
          },
          [&](const Binary& typed) {
            return android && plain_codes && typed.has_fixed_point_form()
                       ? android_binary(typed, in, result)
                       : binary(typed, real_values(in), shape);
          },
          [&](const Reduce& typed) {
            return android && same_codes && typed.kind == ReduceKind::Mean
                       ? android_mean(typed, in[0], result)
                       : reduce(typed, real(0), shape);
          },
          [&](const MatMul&) {
            return is_integer_product(in[0].type(), in[1].type())
                       ? integer_product(in[0], in[1], result, rounding)
                       : mat_mul(real(0), real(1), shape);
          },
          [&](const Unary& typed) { return unary(typed.function, real(0)); },
          [&](const Select&) { return select(real_values(in), shape); },
          [&](const ArgMax& typed) { return arg_max(typed, real(0), shape); },
          [&](const Softmax& typed) { return softmax(typed, real(0)); },
          [&](const Normalize& typed) { return normalize(typed, real(0)); },
          [&](const Lrn& typed) { return lrn(typed, real(0)); },
          [&](const Resize& typed) { return resize(typed, real(0)); },
          [&](const TopK& typed) { return top_k(typed, real(0), shape); },
          [&](const GridSample& typed) { return grid_sample(typed, real(0), real(1), shape); },
          [&](const Recurrent& typed) { return recurrent(typed, real_values(in), shape); },
      },
      op);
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
