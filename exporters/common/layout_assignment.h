// Which operands of a channels-last target stand for each tensor of the graph, whose feature maps are NCHW.
//
// A tensor stays in the order in which it was computed. It is transposed, or reshaped, only when an operation
// needs it another way, and then only once. turned_values.h is the same for reading.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ir/graph.h"
#include "passes/shapes.h"

namespace qport {

enum class Order : uint8_t { Plain, Nhwc };

Shape stored_shape(const Shape& shape, Order order);

// A target's model builder derives from this, and appends the three kinds of operand that it asks for.
class LayoutAssignment {
 public:
  using OperandId = uint32_t;

  // NHWC if the tensors are feature maps and one of them is held so already.
  Order preferred_order(const std::vector<TensorId>& ids) const;
  OperandId operand(TensorId id, Order order);
  // The tensor's values in their plain order, in whatever shape costs least.
  OperandId values_of(TensorId id);
  OperandId reshaped(OperandId x, const Shape& shape);

  // The operand holds the tensor's values in that order, though perhaps in another shape.
  void place(TensorId id, OperandId operand, Order order);
  // For a Transpose node. One that only leads into or out of NHWC costs nothing.
  void place_transposed(const Node& node, Order source_order);

  virtual OperandId transposed(OperandId x, const AxisOrder& order) = 0;

 protected:
  explicit LayoutAssignment(const Graph& graph) : graph_(graph), held_(graph.tensors.size()) {}
  ~LayoutAssignment() = default;

  const Graph& graph() const { return graph_; }

 private:
  virtual Shape shape_of(OperandId x) const = 0;
  virtual OperandId add_reshape(OperandId x, const Shape& shape) = 0;
  virtual OperandId add_constant(const Array& values) = 0;

  OperandId stored_constant(const Array& values, Order order);

  struct Held {
    std::optional<OperandId> plain;
    std::optional<OperandId> nhwc;
  };

  const Graph& graph_;
  std::vector<Held> held_;
  std::map<std::pair<OperandId, Shape>, OperandId> reshapes_;
};

}  // namespace qport
