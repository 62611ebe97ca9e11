#include "exporters/nnapi/reader/call.h"

#include <algorithm>

#include "exporters/common/axes.h"
#include "exporters/nnapi/operations.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport::nnapi {

Array Call::setting(size_t position) const {
  const Operand& given = operand(position);
  require(!given.omitted, "input {} cannot be left out", position);
  require(given.value.has_value(), "input {} is computed by the model, but qport needs it to be given",
          position);
  return decode(given, given.value->bytes());
}

std::vector<int64_t> Call::integers(size_t position) const { return setting(position).to_integers(); }

Function Call::activation(size_t position) const {
  const int64_t fuse_code = integer(position);
  require(fuse_code >= 0 && fuse_code < std::ssize(kFusedClamps), "there is no activation {}", fuse_code);
  return kFusedClamps[fuse_code];
}

Value Call::value(size_t position) {
  std::optional<Value>& first = held_[operation_.inputs[position]].first;
  if (!first) first = Value{build.constant(setting(position))};
  return *first;
}

Shape Call::shape_of(Value value) const {
  return value.turned ? permuted(build.shape(value.id), kToNhwc) : build.shape(value.id);
}

TensorId Call::transposed(TensorId x, const AxisOrder& order) {
  const Shape shape = padded_to_rank(build.shape(x), kDeviceRank);
  if (const std::optional<Array> constant = build.value(x)) {
    TensorType type = constant->type();
    type.shape = permuted(shape, order);
    return build.constant(
        reference::evaluate(Transpose{order}, std::vector{constant->reshaped(shape)}, type));
  }
  if (keeps_element_order(shape, order)) return build.reshape(x, permuted(shape, order));
  return build.transpose(shape == build.shape(x) ? x : build.reshape(x, shape), order);
}

TensorId Call::arranged(size_t position, bool turned) {
  const Value first = value(position);
  if (first.turned == turned) return first.id;
  std::optional<TensorId>& other = held_[operation_.inputs[position]].other;
  if (!other) other = transposed(first.id, turned ? kToNchw : kToNhwc);
  return *other;
}

TensorId Call::feature_map(size_t position, bool nchw) {
  require(shape(position).size() == 4, "input {} has shape {}, but must have rank 4", position,
          to_string(shape(position)));
  return arranged(position, !nchw);
}

Value Call::across(const Operator& op, const std::vector<size_t>& positions) {
  // Only a Binary may have operands of lower rank, which turning pads.
  const size_t lowest_rank = std::holds_alternative<Binary>(op) ? 0 : kDeviceRank;
  const auto can_turn = [&](size_t position) {
    return shape(position).size() >= lowest_rank && shape(position).size() <= kDeviceRank;
  };
  const bool turned =
      std::ranges::any_of(positions, [&](size_t position) { return value(position).turned; }) &&
      std::ranges::all_of(positions, can_turn);
  std::vector<TensorId> operands;
  for (const size_t position : positions) operands.push_back(arranged(position, turned));
  return {build.add(turned ? with_axes_moved(op, kToNhwc, kDeviceRank) : op, operands, result()), turned};
}

Value Call::reshaped(Value value, const Shape& shape) {
  const bool in_order = !value.turned || keeps_element_order(build.shape(value.id), kToNhwc);
  return {build.reshape(in_order ? value.id : build.transpose(value.id, kToNhwc), shape)};
}

}  // namespace qport::nnapi
