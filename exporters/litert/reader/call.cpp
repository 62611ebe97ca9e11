#include "exporters/litert/reader/call.h"

#include "support/messages.h"

namespace qport::litert {

Function clamp_for(schema::Activation activation) {
  const std::optional<Function> clamp = kind_for(kActivations, activation);
  if (!clamp) refuse("its fused activation, number {}, is not supported", static_cast<int>(activation));
  return *clamp;
}

Value Call::value(size_t position) {
  require(has(position), "it needs an input {}", position);
  const TensorIndex index = op_.inputs[position];
  if (const auto found = held_.find(index); found != held_.end()) return found->second;
  const std::string& name = file_.name(index);
  const std::optional<Array> constant = build.is_defined(name) ? std::nullopt : file_.value(index);
  return held_[index] = {constant ? build.weight(*constant, name) : build.tensor(name)};
}

Value Call::real_value(size_t position) {
  const Value stored = value(position);
  return is_quantized(build.dtype(stored.id)) ? Value{build.convert(stored.id, {}), stored.turned} : stored;
}

std::vector<int64_t> Call::integers(size_t position) {
  return build.known_integers(plain(position), text("input {}", position));
}

int64_t Call::integer(size_t position) {
  const std::vector<int64_t> found = integers(position);
  require(found.size() == 1, "input {} has {} values, but must have one", position, found.size());
  return found[0];
}

float Call::real(size_t position) {
  const std::vector<float> found = build.known_floats(plain(position), text("input {}", position));
  require(found.size() == 1, "input {} has {} values, but must have one", position, found.size());
  return found[0];
}

TensorId Call::feature_map(size_t position) {
  require(rank(position) == 4, "input {} has shape {}, but must have rank 4", position,
          to_string(shape(position)));
  return values.arranged(value(position), true);
}

Value Call::across(const Operator& op, const std::vector<size_t>& positions) {
  std::vector<Value> operands;
  for (const size_t position : positions) {
    const Value operand = value(position);
    operands.push_back(build.peek(operand.id).quant.per_channel() ? real_value(position) : operand);
  }
  const Encoding wanted = result();
  return values.across(op, operands, is_quantized(wanted.dtype) ? std::optional(wanted) : std::nullopt);
}

}  // namespace qport::litert
