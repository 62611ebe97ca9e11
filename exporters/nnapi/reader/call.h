// What the translation of one operation sees: its arguments, and the graph that it appends to.
//
// The IR's feature maps are NCHW and NNAPI's are NHWC. So an operand may be held "turned", as an NCHW tensor,
// and is transposed only when an operation needs it the other way.
#pragma once

#include <optional>
#include <vector>

#include "exporters/nnapi/model.h"
#include "ir/builder.h"

namespace qport::nnapi {

struct Value {
  TensorId id = 0;
  bool turned = false;
};

// The tensors that stand for one operand.
struct Held {
  std::optional<Value> first;
  std::optional<TensorId> other;  // the first, transposed
};

class Call {
 public:
  Call(const Model& model, const Operation& operation, Builder& builder, std::vector<Held>& held)
      : build(builder), model_(model), operation_(operation), held_(held) {}

  Builder& build;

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
  Shape shape(size_t position) { return shape_of(value(position)); }
  int64_t axis(size_t position) { return normalize_axis(integer(position), shape(0).size()); }
  TensorId plain(size_t position) { return arranged(position, false); }
  TensorId feature_map(size_t position, bool nchw);

  // Appends an operator whose axes are NNAPI's, and whose result has its operands' rank. It works on turned
  // operands as they are.
  Value across(const Operator& op, const std::vector<size_t>& positions = {0});
  Value reshaped(Value value, const Shape& shape);

  Shape shape_of(Value value) const;

 private:
  Array setting(size_t position) const;
  TensorId arranged(size_t position, bool turned);
  TensorId transposed(TensorId x, const AxisOrder& order);

  const Model& model_;
  const Operation& operation_;
  std::vector<Held>& held_;
};

// windows.cpp
Value translate_convolution(Call& call);
Value translate_transposed_convolution(Call& call);
Value translate_fully_connected(Call& call);
Value translate_pool(Call& call, PoolKind kind);

}  // namespace qport::nnapi
