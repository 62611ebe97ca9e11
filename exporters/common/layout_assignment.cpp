#include "exporters/common/layout_assignment.h"

#include <algorithm>

#include "support/messages.h"

namespace qport {

Shape stored_shape(const Shape& shape, Order order) {
  return order == Order::Plain ? device_shape(shape)
                               : permuted(padded_to_rank(shape, kToNhwc.size()), kToNhwc);
}

Order LayoutAssignment::preferred_order(const std::vector<TensorId>& ids) const {
  const bool some_turned = std::ranges::any_of(
      ids, [&](TensorId id) { return held_[id].nhwc && graph_.type(id).rank() == kToNhwc.size(); });
  return some_turned ? Order::Nhwc : Order::Plain;
}

LayoutAssignment::OperandId LayoutAssignment::stored_constant(const Array& values, Order order) {
  require(!values.type().quant.per_channel(),
          "the tensor {} has a scale per channel, which only a filter may have", to_string(values.type()));
  const Array arranged =
      order == Order::Plain
          ? values
          : values.reshaped(padded_to_rank(values.shape(), kToNhwc.size())).in_layout(kNhwc);
  return add_constant(
      arranged.viewed_as({values.dtype(), stored_shape(values.shape(), order), values.type().quant}));
}

LayoutAssignment::OperandId LayoutAssignment::values_of(TensorId id) {
  Held& held = held_[id];
  if (held.plain) return *held.plain;
  const Shape& shape = graph_.shape(id);
  if (const Array* values = graph_.constant(id)) {
    held.plain = stored_constant(*values, Order::Plain);
  } else if (keeps_element_order(padded_to_rank(shape, kToNhwc.size()), kToNhwc)) {
    held.plain = held.nhwc;
  } else {
    held.plain = transposed(reshaped(held.nhwc.value(), stored_shape(shape, Order::Nhwc)), kToNchw);
  }
  return held.plain.value();
}

LayoutAssignment::OperandId LayoutAssignment::operand(TensorId id, Order order) {
  const Shape stored = stored_shape(graph_.shape(id), order);
  if (order == Order::Plain) return reshaped(values_of(id), stored);

  Held& held = held_[id];
  if (held.nhwc) return reshaped(*held.nhwc, stored);
  const Shape padded = padded_to_rank(graph_.shape(id), kToNhwc.size());
  if (const Array* values = graph_.constant(id)) {
    held.nhwc = stored_constant(*values, order);
  } else if (keeps_element_order(padded, kToNhwc)) {
    held.nhwc = reshaped(values_of(id), stored);
  } else {
    held.nhwc = transposed(reshaped(values_of(id), padded), kToNhwc);
  }
  return held.nhwc.value();
}

LayoutAssignment::OperandId LayoutAssignment::reshaped(OperandId x, const Shape& shape) {
  if (shape_of(x) == shape) return x;
  if (!reshapes_.contains({x, shape})) reshapes_.emplace(std::pair(x, shape), add_reshape(x, shape));
  return reshapes_.at({x, shape});
}

void LayoutAssignment::place(TensorId id, OperandId operand, Order order) {
  (order == Order::Plain ? held_[id].plain : held_[id].nhwc) = operand;
}

void LayoutAssignment::place_transposed(const Node& node, Order source_order) {
  const AxisOrder& wanted = node.as<Transpose>()->order;
  const AxisOrder order = source_order == Order::Nhwc ? permuted(kToNchw, wanted) : wanted;
  const OperandId source = operand(node.inputs[0], source_order);
  if (order == kToNchw) return place(node.output, source, Order::Nhwc);
  const bool in_order = keeps_element_order(shape_of(source), order);
  place(node.output, in_order ? source : transposed(source, order), Order::Plain);
}

}  // namespace qport
