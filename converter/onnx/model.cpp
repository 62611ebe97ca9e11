#include "converter/onnx/model.h"

#include <google/protobuf/stubs/logging.h>
#include <onnx/onnx_pb.h>

#include "converter/onnx/element_types.h"
#include "converter/onnx/tensors.h"
#include "support/messages.h"

namespace qport::onnx_import {
namespace {

// Fields that are newer than the installed ONNX library, which keeps them as unknown fields.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

std::vector<std::string> newer_field(const google::protobuf::UnknownFieldSet& fields, int number) {
  std::vector<std::string> values;
  for (int index = 0; index < fields.field_count(); ++index) {
    const google::protobuf::UnknownField& field = fields.field(index);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      values.push_back(field.length_delimited());
    }
  }
  return values;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& type) {
  return is_standard(domain) ? type : text("{}.{}", domain, type);
}

// When the standard domain is listed more than once, the highest version binds.
template <class Imports>
std::optional<int64_t> standard_opset(const Imports& imports) {
  std::optional<int64_t> opset;
  for (const onnx::OperatorSetIdProto& entry : imports) {
    if (is_standard(entry.domain())) opset = std::max(opset.value_or(0), entry.version());
  }
  return opset;
}

// Narrow integers, such as the bytes of a picture, come in as F32.
SourceInput read_input(const onnx::ValueInfoProto& port) {
  require(port.type().has_tensor_type(), "it is not a tensor");
  const onnx::TypeProto::Tensor& type = port.type().tensor_type();
  const ElementType& element = element_type(type.elem_type());
  SourceInput input{port.name(), element.codes ? DataType::F32 : widened(element.stored)};
  if (!type.has_shape()) return input;
  input.shape.emplace();
  for (const onnx::TensorShapeProto::Dimension& size : type.shape().dim()) {
    input.shape->push_back(size.dim_value() > 0 ? std::optional(size.dim_value()) : std::nullopt);
  }
  return input;
}

// Moves the contents out of protobuf's messages. Protobuf itself limits how deep they nest.
struct Reader {
  Path file;
  int64_t opset;

  StoredTensor tensor(onnx::TensorProto& proto) const {
    struct Pending {
      onnx::TensorProto proto;
      std::optional<Array> value;
    };
    const auto pending = std::make_shared<Pending>();
    pending->proto.Swap(&proto);
    return [pending, file = file] {
      if (!pending->value) {
        const std::string place = text("the tensor '{}'", pending->proto.name());
        pending->value = within(place, [&] { return take_tensor(pending->proto, file); });
      }
      return *pending->value;
    };
  }

  AttributeValue attribute(onnx::AttributeProto& proto) const {
    if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
    switch (proto.type()) {
      case onnx::AttributeProto::INT: return proto.i();
      case onnx::AttributeProto::FLOAT: return proto.f();
      case onnx::AttributeProto::STRING: return proto.s();
      case onnx::AttributeProto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::STRINGS:
        return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case onnx::AttributeProto::TENSOR: return tensor(*proto.mutable_t());
      case onnx::AttributeProto::GRAPH: return std::make_shared<const Body>(branch(*proto.mutable_g()));
      default: return UnreadableAttribute{};
    }
  }

  NodeRecord node(onnx::NodeProto& proto) const {
    NodeRecord record{.name = proto.name(),
                      .type = qualified(proto.domain(), proto.op_type()),
                      .overload = join(newer_field(proto.unknown_fields(), kNodeOverloadField)),
                      .opset = opset,
                      .inputs = {proto.input().begin(), proto.input().end()},
                      .outputs = {proto.output().begin(), proto.output().end()}};
    for (onnx::AttributeProto& entry : *proto.mutable_attribute()) {
      record.attributes[entry.name()] = attribute(entry);
    }
    return record;
  }

  Body graph(onnx::GraphProto& proto) const {
    require(proto.sparse_initializer_size() == 0,
            "sparse weights are not supported; save them as dense ones");
    Body body;
    for (const onnx::ValueInfoProto& port : proto.input()) body.inputs.push_back(port.name());
    for (onnx::NodeProto& entry : *proto.mutable_node()) body.nodes.push_back(node(entry));
    for (const onnx::ValueInfoProto& port : proto.output()) body.outputs.push_back(port.name());
    return body;
  }

  Body branch(onnx::GraphProto& proto) const {
    std::vector<NodeRecord> weights;
    for (onnx::TensorProto& weight : *proto.mutable_initializer()) {
      weights.push_back({.type = "Constant", .opset = opset, .outputs = {weight.name()}});
      weights.back().attributes["value"] = tensor(weight);
    }
    Body body = graph(proto);
    body.nodes.insert(body.nodes.begin(), weights.begin(), weights.end());
    return body;
  }

  LocalFunction function(onnx::FunctionProto& proto) const {
    const Reader inner{file, standard_opset(proto.opset_import()).value_or(opset)};
    LocalFunction local{{.inputs = {proto.input().begin(), proto.input().end()},
                         .outputs = {proto.output().begin(), proto.output().end()}}};
    for (onnx::NodeProto& entry : *proto.mutable_node()) local.body.nodes.push_back(inner.node(entry));
    for (const std::string& bytes : newer_field(proto.unknown_fields(), kFunctionDefaultsField)) {
      onnx::AttributeProto entry;
      require(entry.ParseFromString(bytes), "the function '{}' has a damaged attribute", proto.name());
      local.defaults[entry.name()] = inner.attribute(entry);
    }
    return local;
  }
};

onnx::ModelProto parse(const FileContent& content) {
  const google::protobuf::LogSilencer our_message_says_it_all;
  onnx::ModelProto proto;
  require(!content.bytes.empty(), "the file is empty");
  require(!content.text().starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model; fetch the model with 'git lfs pull'");
  require(
      proto.ParseFromArray(content.bytes.data(), static_cast<int>(content.bytes.size())) && proto.has_graph(),
      "this is not an ONNX model, or it is cut off or damaged");
  return proto;
}

Model read_parsed(onnx::ModelProto proto, const Path& file) {
  require(proto.opset_import_size() > 0, "the model names no opset, so it may be cut off");
  const int64_t opset = standard_opset(proto.opset_import()).value_or(kNewestOpset);
  if (opset > kNewestOpset) {
    warn("{} has opset {}; it is read as opset {}, the newest that qport knows", file.string(), opset,
         kNewestOpset);
  }
  const Reader reader{file, opset};
  onnx::GraphProto& graph = *proto.mutable_graph();
  Model model{.name = file.stem().string(), .graph = reader.graph(graph)};
  for (onnx::TensorProto& weight : *graph.mutable_initializer()) {
    const std::string name = weight.name();
    if (is_narrow_integer(weight.data_type())) model.narrow_types[name] = weight.data_type();
    model.weights[name] = reader.tensor(weight);
  }
  for (const onnx::ValueInfoProto& port : graph.input()) {
    if (model.weights.contains(port.name())) continue;
    const int64_t type = port.type().tensor_type().elem_type();
    if (is_narrow_integer(type)) model.narrow_types[port.name()] = type;
    model.inputs.push_back(within(text("input '{}'", port.name()), [&] { return read_input(port); }));
  }
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    const std::string overload = join(newer_field(function.unknown_fields(), kFunctionOverloadField));
    model.functions[{qualified(function.domain(), function.name()), overload}] = reader.function(function);
  }
  for (const onnx::StringStringEntryProto& entry : proto.metadata_props())
    model.properties[entry.key()] = entry.value();
  return model;
}

}  // namespace

Model read_model(const Path& file) {
  const FileContent content = read_file(file);
  return within(file.string(), [&] { return read_parsed(parse(content), file); });
}

}  // namespace qport::onnx_import
