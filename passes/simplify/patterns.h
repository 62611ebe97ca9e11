// What several passes look for.
#pragma once

#include <optional>
#include <vector>

#include "passes/passes.h"
#include "passes/shapes.h"

namespace qport::passes {

// Whether the operands and the result are all F32.
bool is_float(const Graph& graph, const Node& node);
// Whether the result's elements are stored as the first operand's are, with one scale for the tensor.
bool keeps_encoding(const Graph& graph, const Node& node);
bool is_binary(const Node& node, BinaryKind kind);  // with no activation

// The tensor's producer, if nothing but one operand reads the tensor.
std::optional<Node> sole_producer(const Rewriter& build, TensorId id);
// The codes of which the tensor is the F32 value.
std::optional<TensorId> codes_behind(const Rewriter& build, TensorId id);
// The F32 values of a real constant, be it stored or dequantized.
std::optional<Array> real_constant(const Rewriter& build, TensorId id);
std::optional<float> scalar_constant(const Rewriter& build, TensorId id);

// Adds a node again under its own name, perhaps changed, with the element type of the tensor `like`.
TensorId add_as(Rewriter& build, Node node, TensorId like);
// The layer with new constants.
Node with_weights(Rewriter& build, Node layer, Array filter, Array bias);

// scale * x + shift, with one value of each for the tensor, or for each channel along an axis.
struct Affine {
  TensorId x = 0;
  std::optional<int64_t> axis;
  std::vector<double> scales = {1};
  std::vector<double> shifts = {0};

  double scale(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  double shift(int64_t channel) const { return shifts[shifts.size() == 1 ? 0 : channel]; }
  bool is_along(int64_t channel_axis) const { return axis.value_or(channel_axis) == channel_axis; }
  bool has_scale() const;
  bool has_shift() const;
};

// A float Mul, Add, Sub or Div by finite constants that do not enlarge x.
std::optional<Affine> as_affine(const Rewriter& build, const Node& node);
// outer(inner(x)), unless their axes differ.
std::optional<Affine> compose(const Affine& outer, const Affine& inner);
TensorId add_affine(Rewriter& build, const Affine& affine);

}  // namespace qport::passes
