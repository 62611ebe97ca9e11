#include "exporters/common/turned_values.h"

#include <algorithm>
#include <numeric>

#include "ir/attributes.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport {

Shape TurnedValues::shape_of(Value value) const {
  return value.turned ? permuted(build_.shape(value.id), kToNhwc) : build_.shape(value.id);
}

TensorId TurnedValues::moved(TensorId x, const AxisOrder& order) {
  const Shape shape = padded_to_rank(build_.shape(x), order.size());
  if (const std::optional<Array> constant = build_.value(x)) {
    TensorType type = constant->type();
    type.shape = permuted(shape, order);
    return build_.constant(
        reference::evaluate(Transpose{order}, std::vector{constant->reshaped(shape)}, type));
  }
  if (keeps_element_order(shape, order)) return build_.reshape(x, permuted(shape, order));
  return build_.transpose(shape == build_.shape(x) ? x : build_.reshape(x, shape), order);
}

TensorId TurnedValues::arranged(Value value, bool turned) {
  if (value.turned == turned) return value.id;
  if (!other_way_.contains(value)) other_way_.emplace(value, moved(value.id, turned ? kToNchw : kToNhwc));
  return other_way_.at(value);
}

Value TurnedValues::across(const Operator& op, const std::vector<Value>& operands,
                           const std::optional<Encoding>& result) {
  // Only a Binary may have operands of lower rank, which turning pads.
  const size_t rank = kToNhwc.size();
  const size_t lowest_rank = std::holds_alternative<Binary>(op) ? 0 : rank;
  const auto can_turn = [&](Value value) {
    return shape_of(value).size() >= lowest_rank && shape_of(value).size() <= rank;
  };
  const bool turned =
      std::ranges::any_of(operands, &Value::turned) && std::ranges::all_of(operands, can_turn);
  std::vector<TensorId> ids;
  for (const Value operand : operands) ids.push_back(arranged(operand, turned));
  return {build_.add(turned ? with_axes_moved(op, kToNhwc, rank) : op, ids, result), turned};
}

Value TurnedValues::reshaped(Value value, const Shape& shape) {
  const bool in_order = !value.turned || keeps_element_order(build_.shape(value.id), kToNhwc);
  return {build_.reshape(in_order ? value.id : build_.transpose(value.id, kToNhwc), shape)};
}

Value TurnedValues::transposed(Value value, AxisOrder order) {
  AxisOrder axes(shape_of(value).size());
  std::iota(axes.begin(), axes.end(), 0);
  require(std::ranges::is_permutation(order, axes), "{} is not an order of {} axes", to_string(order),
          axes.size());
  if (value.turned) order = permuted(kToNhwc, order);
  if (order == kToNhwc) return {value.id, true};
  return {order == axes ? value.id : build_.transpose(value.id, order)};
}

Value TurnedValues::gathered(Value data, int64_t axis, TensorId indices) {
  if (data.turned && build_.shape(indices).size() == 1)
    return {build_.add(Gather{kToNhwc[axis]}, {data.id, indices}), true};
  return {build_.add(Gather{axis}, {arranged(data, false), indices})};
}

}  // namespace qport
