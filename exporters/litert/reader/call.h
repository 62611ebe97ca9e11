// What the translation of one operator sees: its arguments, and the graph that it appends to.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "converter/common/importer.h"
#include "exporters/common/turned_values.h"
#include "exporters/litert/reader/file.h"

namespace qport::litert {

using Held = std::map<TensorIndex, Value>;

class Call {
 public:
  Call(File& file, const FileOperator& op, Importer& importer, TurnedValues& turned, Held& held)
      : build(importer), values(turned), file_(file), op_(op), held_(held) {}

  Importer& build;
  TurnedValues& values;

  Builtin code() const { return op_.code; }
  size_t count() const { return op_.inputs.size(); }
  size_t result_count() const { return op_.outputs.size(); }
  bool has(size_t position) const { return position < count() && op_.inputs[position] != kLeftOut; }
  const schema::Operator& stored() const { return *op_.stored; }
  const schema::Tensor& stored_result() const { return file_.tensor(op_.outputs[0]); }
  // Whatever a translation gives is converted to this afterwards.
  Encoding result() const { return file_.encoding(op_.outputs[0]); }

  // With the format's defaults where the file has none.
  template <class Table>
  typename Table::NativeTableType options() const {
    typename Table::NativeTableType found;
    if (const Table* table = op_.stored->options_as<Table>()) table->UnPackTo(&found);
    return found;
  }

  // Settings, which must be constants.
  std::vector<int64_t> integers(size_t position);
  int64_t integer(size_t position);
  float real(size_t position);

  // Tensors.
  Value value(size_t position);
  Value real_value(size_t position);  // dequantized
  Shape shape(size_t position) { return values.shape_of(value(position)); }
  size_t rank(size_t position) { return shape(position).size(); }
  TensorId plain(size_t position) { return values.arranged(value(position), false); }
  TensorId feature_map(size_t position);  // NCHW

  // Appends an operator that gives the result, with the rank of its operands.
  Value across(const Operator& op, const std::vector<size_t>& positions = {0});
  // Appends a step on the way there.
  Value step(const Operator& op, const std::vector<Value>& operands) {
    return values.across(op, operands, {});
  }

 private:
  File& file_;
  const FileOperator& op_;
  Held& held_;
};

Function clamp_for(schema::Activation activation);

// One for each group of operators. They give an empty function for an operator that is not theirs.
using Translation = std::function<std::vector<Value>(Call&)>;
Translation window_translation(const FileOperator& op);  // windows.cpp
Translation arithmetic_translation(Builtin code);        // arithmetic.cpp
Translation movement_translation(Builtin code);          // movement.cpp

// For an operator with one result.
inline Translation single(std::function<Value(Call&)> translate) {
  return [translate = std::move(translate)](Call& call) { return std::vector{translate(call)}; };
}

}  // namespace qport::litert
