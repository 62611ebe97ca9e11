// What the translation of one operation sees: its arguments, and the graph that it appends to.
#pragma once

#include <optional>
#include <vector>

#include "exporters/common/turned_values.h"
#include "exporters/nnapi/model.h"

namespace qport::nnapi {

// By operand.
using Held = std::vector<std::optional<Value>>;

class Call {
 public:
  Call(const Model& model, const Operation& operation, Builder& builder, TurnedValues& turned, Held& held)
      : build(builder), values(turned), model_(model), operation_(operation), held_(held) {}

  Builder& build;
  TurnedValues& values;

  int32_t code() const { return operation_.code; }
  size_t count() const { return operation_.inputs.size(); }
  size_t result_count() const { return operation_.outputs.size(); }
  const Operand& operand(size_t position) const { return model_.operands[operation_.inputs[position]]; }
  Encoding result() const { return encoding_of(model_.operands[operation_.outputs[0]].tensor_type()); }

  // Settings, which must be constants.
  std::vector<int64_t> integers(size_t position) const;
  int64_t integer(size_t position) const { return integers(position)[0]; }
  float real(size_t position) const { return setting(position).values<float>()[0]; }
  bool flag(size_t position) const { return position < count() && integer(position) != 0; }
  Function activation(size_t position) const;

  // Tensors.
  Value value(size_t position);
  Shape shape(size_t position) { return values.shape_of(value(position)); }
  int64_t axis(size_t position) { return normalize_axis(integer(position), shape(0).size()); }
  TensorId plain(size_t position) { return values.arranged(value(position), false); }
  TensorId feature_map(size_t position, bool nchw);

  Value across(const Operator& op, const std::vector<size_t>& positions = {0});

 private:
  Array setting(size_t position) const;

  const Model& model_;
  const Operation& operation_;
  Held& held_;
};

// windows.cpp
Value translate_convolution(Call& call);
Value translate_transposed_convolution(Call& call);
Value translate_fully_connected(Call& call);
Value translate_pool(Call& call, PoolKind kind);

}  // namespace qport::nnapi
