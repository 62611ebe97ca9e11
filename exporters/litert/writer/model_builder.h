// Appends to a LiteRT model.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "exporters/litert/model.h"
#include "ir/builder.h"

namespace qport::litert {

// For Options{...}, which the generated union has no constructor for.
template <class Options>
schema::OptionsUnion with(Options options) {
  schema::OptionsUnion wrapped;
  wrapped.Set(std::move(options));
  return wrapped;
}

class ModelBuilder final : public LayoutAssignment {
 public:
  explicit ModelBuilder(const Graph& graph);

  using LayoutAssignment::graph;
  TensorType type(OperandId id) const { return model_.operands[id].type; }
  bool is_constant(OperandId id) const { return model_.operands[id].value.has_value(); }
  // The type of the operand that holds a tensor of the graph in that order.
  TensorType stored_type(TensorId id, Order order) const;
  // The node that computes a tensor of the graph, or null.
  const Node* producer(TensorId id) const;

  // Names the operands that follow.
  void set_name(std::string name) { name_ = std::move(name); }

  OperandId constant(const Array& values, std::optional<schema::Type> stored_as = {});
  // One real value, in the encoding of the type.
  OperandId scalar(float value, const TensorType& like);
  // Sizes or axes, as int32. Equal lists share an operand.
  OperandId integers(const std::vector<int64_t>& values, const Shape& shape = {});

  OperandId add(Builtin code, std::vector<OperandId> inputs, TensorType result,
                schema::OptionsUnion options = {}, std::optional<schema::Type> stored_as = {});
  // The int32 places of the largest elements along the last axis.
  OperandId ranking(OperandId x, int64_t count);
  OperandId transposed(OperandId x, const AxisOrder& order) override;
  // The same real values in another encoding.
  OperandId converted(OperandId x, const Encoding& wanted);

  // Places the operand, converted to the tensor's encoding, as the node's result.
  void define(const Node& node, OperandId operand, Order order);

  Model finish();

 private:
  Shape shape_of(OperandId x) const override { return model_.operands[x].type.shape; }
  OperandId add_reshape(OperandId x, const Shape& shape) override;
  OperandId add_constant(const Array& values) override { return constant(values); }

  OperandId append(Operand operand);
  OperandId write_reshape(OperandId x, const Shape& shape);
  const Operation* operation_of(OperandId x, Builtin code) const;
  void drop_unused();

  Uses uses_;
  Model model_;
  std::string name_;
  std::map<OperandId, size_t> writers_;  // indices into the operations
  std::map<std::pair<Shape, Shape>, OperandId> lists_;
};

// Refuses, all at once, the nodes of a rewritten graph that cannot be written.
Model from_graph(const Graph& graph);

// layers.cpp
void write_layer(ModelBuilder& model, const Node& node);

// windows.cpp
// SAME or VALID, if one of them gives the windows that the pads do.
std::optional<schema::Padding> padding_for(const Window& window, Size2 input, Size2 kernel);
// Adds cells around an NHWC operand.
OperandId padded(ModelBuilder& model, OperandId x, const Pads& pads, float value = 0);
OperandId write_pad(ModelBuilder& model, OperandId x, const Pad& pad);
void write_pool(ModelBuilder& model, const Node& node, const Pool& pool);

// elementwise.cpp
// The fused activation that does most of a clamp's work, and the operations that do the rest of it.
schema::Activation activation_for(const Function& clamp);
OperandId complete_clamp(ModelBuilder& model, OperandId x, const Function& clamp, schema::Activation fused);
OperandId write_function(ModelBuilder& model, OperandId x, const Function& function,
                         const TensorType& result);
OperandId write_binary(ModelBuilder& model, OperandId first, OperandId second, const Binary& op,
                       const TensorType& result);
// What LOGISTIC and SOFTMAX give for that input.
TensorType probability_type(TensorType input);

}  // namespace qport::litert
