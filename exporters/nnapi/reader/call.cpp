#include "exporters/nnapi/reader/call.h"

#include "exporters/nnapi/operations.h"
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
  std::optional<Value>& first = held_[operation_.inputs[position]];
  if (!first) first = Value{build.constant(setting(position))};
  return *first;
}

TensorId Call::feature_map(size_t position, bool nchw) {
  require(shape(position).size() == 4, "input {} has shape {}, but must have rank 4", position,
          to_string(shape(position)));
  return values.arranged(value(position), !nchw);
}

Value Call::across(const Operator& op, const std::vector<size_t>& positions) {
  std::vector<Value> operands;
  for (const size_t position : positions) operands.push_back(value(position));
  return values.across(op, operands, result());
}

}  // namespace qport::nnapi
