// The closed set of operators. Each has one result. Feature maps are NCHW, and axes count from the front.
//
// Unless an operator says otherwise, quantized operands are read as real values, the work is done in
// float32, and the result is rounded into the result tensor's own type, so operands need not match.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "ir/operators/arithmetic.h"
#include "ir/operators/movement.h"
#include "ir/operators/recurrent.h"
#include "ir/operators/spatial.h"

namespace qport {

using Operator =
    std::variant<ConvBias, Deconv, Dense, MatMul, Pool, AdaptivePool, Unary, Binary, Select, Reduce, ArgMax,
                 Softmax, Normalize, Lrn, Resize, Reshape, Transpose, Concat, Slice, Pad, Gather, Tile,
                 DepthToSpace, SpaceToDepth, ChannelShuffle, Convert, Relayout, TopK, GridSample, Recurrent>;

OperatorFacts facts_of(const Operator& op);
inline std::string_view operator_name(const Operator& op) { return facts_of(op).name; }
// For people: the name, made exact for operators that have kinds, as in "Add", "Sigmoid" or "MaxPool".
std::string operator_label(const Operator& op);

inline bool is_layer(const Operator& op) { return facts_of(op).flow == Flow::Layer; }
inline bool is_pool(const Operator& op) { return facts_of(op).flow == Flow::Pooled; }
inline bool only_moves_data(const Operator& op) { return facts_of(op).flow == Flow::Moved; }
inline bool passes_values_on(const Operator& op) {
  return facts_of(op).integer_form == IntegerForm::SharedScale;
}

// The operands that carry values, as opposed to a condition or indices.
template <class Operand>
std::span<Operand> data_operands(const Operator& op, std::span<Operand> all) {
  const Takes takes = facts_of(op).takes;
  return takes == Takes::NumbersAndIndices ? all.first(1)
                                           : all.subspan(takes == Takes::ConditionAndNumbers ? 1 : 0);
}

// The activation that ends a layer or a Binary; null for other operators.
const Function* activation_of(const Operator& op);
Function* activation_of(Operator& op);
// The same, or a Unary's function.
const Function* final_function(const Operator& op);

// For a layer: its groups (1 for Dense), and the axis that holds channels in its source and its result.
int64_t layer_groups(const Operator& op);
int64_t layer_channel_axis(const Operator& op, size_t rank);

// Builds a visitor for std::visit from lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace qport
