// Builds a graph, whose feature maps are NCHW, from the operations of a channels-last model.
//
// One of the model's operands may be held "turned", as an NCHW tensor, and is transposed only when an
// operation needs it the other way. layout_assignment.h is the same for writing.
#pragma once

#include <map>
#include <vector>

#include "ir/builder.h"
#include "passes/shapes.h"

namespace qport {

struct Value {
  TensorId id = 0;
  bool turned = false;
  auto operator<=>(const Value&) const = default;
};

// Shapes and axes are those of the channels-last model.
class TurnedValues {
 public:
  explicit TurnedValues(Builder& build) : build_(build) {}

  Shape shape_of(Value value) const;
  TensorId arranged(Value value, bool turned);

  // Appends an operator whose result has its operands' rank. It works on turned operands as they are.
  Value across(const Operator& op, const std::vector<Value>& operands, const std::optional<Encoding>& result);
  Value reshaped(Value value, const Shape& shape);
  Value transposed(Value value, AxisOrder order);
  Value gathered(Value data, int64_t axis, TensorId indices);

 private:
  TensorId moved(TensorId x, const AxisOrder& order);

  Builder& build_;
  std::map<Value, TensorId> other_way_;
};

}  // namespace qport
