// Assembles an ONNX file node by node, which keeps protobuf out of the rest of the exporter.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/array.h"

namespace qport::onnx_export {

using Value = std::string;  // the name of an ONNX tensor
using Integers = std::vector<int64_t>;

struct Attribute {
  std::string name;
  std::variant<int64_t, float, std::string, Integers> value;
};

// Before it is made unique.
Value result_name(const std::string& node_name, const std::string& type);

class Writer {
 public:
  explicit Writer(int64_t opset);
  ~Writer();

  int64_t opset() const { return opset_; }

  // Names the nodes and values that follow. Names are made unique.
  void set_name(std::string name) { name_ = std::move(name); }
  // Keeps a port's name from being given to anything else.
  void reserve(const std::string& name);

  Value input(const std::string& name, DataType dtype, const Shape& shape);
  void output(const std::string& name, const Value& value, DataType dtype, const Shape& shape);

  Value node(const std::string& type, const std::vector<Value>& inputs,
             const std::vector<Attribute>& attributes = {});
  std::vector<Value> node_with_results(const std::string& type, size_t count,
                                       const std::vector<Value>& inputs,
                                       const std::vector<Attribute>& attributes);
  Value cast(const Value& value, DataType dtype);
  Value cast_to_bool(const Value& value);

  // Stores the elements as they are, without any quantization.
  Value constant(const Array& array);
  Value scalar(float value) { return constant(Array::scalar(value)); }
  Value integers(const Integers& values);

  void set_description(const std::string& description);
  void add_metadata(std::string_view key, const std::string& value);

  std::string finish(const std::string& graph_name);

 private:
  struct State;
  std::unique_ptr<State> state_;
  int64_t opset_;
  std::string name_;
};

}  // namespace qport::onnx_export
