#include "exporters/onnx/writer.h"

#include <onnx/onnx_pb.h>

#include <unordered_map>
#include <unordered_set>

#include "ir/operators.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::onnx_export {
namespace {

// Newer than the installed ONNX library.
constexpr int kUint4 = 21;
constexpr int kInt4 = 22;

int element_number(DataType dtype) {
  switch (dtype) {
    case DataType::F32: return onnx::TensorProto::FLOAT;
    case DataType::I64: return onnx::TensorProto::INT64;
    case DataType::QS8: return onnx::TensorProto::INT8;
    case DataType::QU8: return onnx::TensorProto::UINT8;
    case DataType::QS4: return kInt4;
    case DataType::QU4: return kUint4;
    case DataType::QS16: return onnx::TensorProto::INT16;
    case DataType::I32:
    case DataType::QS32: break;
  }
  return onnx::TensorProto::INT32;
}

// The oldest version of the file format that has the opset.
int64_t ir_version(int64_t opset) {
  if (opset >= 21) return 10;
  return opset >= 19 ? 9 : 7;
}

std::string raw_data(const Array& array) {
  const std::span<const char> bytes = array.values<char>();
  if (info(array.dtype()).bits != 4) return {bytes.begin(), bytes.end()};
  std::string packed((bytes.size() + 1) / 2, '\0');
  for (size_t index = 0; index < bytes.size(); ++index) {
    packed[index / 2] = static_cast<char>(packed[index / 2] | (bytes[index] & 0xF) << (4 * (index % 2)));
  }
  return packed;
}

void describe_port(onnx::ValueInfoProto& port, const std::string& name, DataType dtype, const Shape& shape) {
  port.set_name(name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(element_number(dtype));
  onnx::TensorShapeProto& sizes = *type.mutable_shape();
  for (const int64_t size : shape) sizes.add_dim()->set_dim_value(size);
}

void write_attribute(onnx::AttributeProto& proto, const Attribute& attribute) {
  proto.set_name(attribute.name);
  proto.set_type(std::visit(Overloaded{
                                [&](int64_t value) {
                                  proto.set_i(value);
                                  return onnx::AttributeProto::INT;
                                },
                                [&](float value) {
                                  proto.set_f(value);
                                  return onnx::AttributeProto::FLOAT;
                                },
                                [&](const std::string& value) {
                                  proto.set_s(value);
                                  return onnx::AttributeProto::STRING;
                                },
                                [&](const Integers& values) {
                                  proto.mutable_ints()->Add(values.begin(), values.end());
                                  return onnx::AttributeProto::INTS;
                                },
                            },
                            attribute.value));
}

class UniqueNames {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }

  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !taken_.insert(name).second) name = text("{}_{}", wanted, ++repeats_[wanted]);
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> repeats_;
};

}  // namespace

Value result_name(const std::string& node_name, const std::string& type) {
  return text("{}/{}", node_name, type);
}

struct Writer::State {
  onnx::ModelProto model;
  onnx::GraphProto& graph = *model.mutable_graph();
  UniqueNames names;
  UniqueNames port_names;
  std::unordered_set<Value> results;
  std::unordered_map<Value, std::string> outputs;  // results that take a port's name in the end
};

Writer::Writer(int64_t opset) : state_(std::make_unique<State>()), opset_(opset) {}
Writer::~Writer() = default;

void Writer::reserve(const std::string& name) { state_->names.reserve(name); }

Value Writer::input(const std::string& name, DataType dtype, const Shape& shape) {
  Value value = state_->port_names.claim(name);
  if (value != name) value = state_->names.claim(value);
  describe_port(*state_->graph.add_input(), value, dtype, shape);
  return value;
}

void Writer::output(const std::string& name, const Value& value, DataType dtype, const Shape& shape) {
  std::string port = state_->port_names.claim(name);
  if (port != name) port = state_->names.claim(port);
  const bool can_rename = state_->results.contains(value) && !state_->outputs.contains(value);
  state_->outputs[can_rename ? value : node("Identity", {value})] = port;
  describe_port(*state_->graph.add_output(), port, dtype, shape);
}

Value Writer::node(const std::string& type, const std::vector<Value>& inputs,
                   const std::vector<Attribute>& attributes) {
  onnx::NodeProto& proto = *state_->graph.add_node();
  const Value result = state_->names.claim(result_name(name_, type));
  proto.set_name(result);
  proto.set_op_type(type);
  for (const Value& input : inputs) proto.add_input(input);
  proto.add_output(result);
  for (const Attribute& attribute : attributes) write_attribute(*proto.add_attribute(), attribute);
  state_->results.insert(result);
  return result;
}

std::vector<Value> Writer::node_with_results(const std::string& type, size_t count,
                                             const std::vector<Value>& inputs,
                                             const std::vector<Attribute>& attributes) {
  std::vector<Value> results = {node(type, inputs, attributes)};
  onnx::NodeProto& proto = *state_->graph.mutable_node()->rbegin();
  while (results.size() < count) {
    results.push_back(state_->names.claim(result_name(name_, type)));
    proto.add_output(results.back());
    state_->results.insert(results.back());
  }
  return results;
}

Value Writer::cast(const Value& value, DataType dtype) {
  return node("Cast", {value}, {{"to", int64_t{element_number(dtype)}}});
}

Value Writer::cast_to_bool(const Value& value) {
  return node("Cast", {value}, {{"to", int64_t{onnx::TensorProto::BOOL}}});
}

Value Writer::constant(const Array& array) {
  onnx::TensorProto& proto = *state_->graph.add_initializer();
  proto.set_name(state_->names.claim(name_ + "/constant"));
  proto.set_data_type(element_number(array.dtype()));
  for (const int64_t size : array.shape()) proto.add_dims(size);
  proto.set_raw_data(raw_data(array.in_layout({})));
  return proto.name();
}

Value Writer::integers(const Integers& values) {
  return constant(Array::integers({DataType::I64, {std::ssize(values)}}, values));
}

void Writer::set_description(const std::string& description) { state_->model.set_doc_string(description); }

void Writer::add_metadata(std::string_view key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *state_->model.add_metadata_props();
  entry.set_key(std::string(key));
  entry.set_value(value);
}

std::string Writer::finish(const std::string& graph_name) {
  for (onnx::NodeProto& proto : *state_->graph.mutable_node()) {
    for (auto* values : {proto.mutable_input(), proto.mutable_output()}) {
      for (std::string& value : *values) {
        if (const auto port = state_->outputs.find(value); port != state_->outputs.end())
          value = port->second;
      }
    }
  }
  onnx::ModelProto& model = state_->model;
  state_->graph.set_name(graph_name.empty() ? "model" : graph_name);
  model.set_producer_name("qport");
  model.set_ir_version(ir_version(opset_));
  onnx::OperatorSetIdProto& standard = *model.add_opset_import();
  standard.set_domain("");
  standard.set_version(opset_);
  require(model.ByteSizeLong() <= kMaxFileBytes,
          "the ONNX file would have {} bytes, and the format's limit is {}", model.ByteSizeLong(),
          kMaxFileBytes);
  return model.SerializeAsString();
}

}  // namespace qport::onnx_export
