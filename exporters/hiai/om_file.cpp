#include "exporters/hiai/om_file.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <unordered_map>

#include "exporters/hiai/classes.h"
#include "om.pb.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::hiai {
namespace {

constexpr size_t kMaxOmBytes = size_t{200} << 20;
constexpr int64_t kOpVersion = 5;
constexpr uint8_t kUncompiledGraph = 3;
constexpr std::string_view kResults = "NetOutput";
constexpr const char* kResultsName = "output";
constexpr const char* kManifestAttribute = "qport_export";

struct FileHeader {
  std::array<char, 4> magic = {'I', 'M', 'O', 'D'};
  uint32_t header_bytes = 256;
  uint32_t version = 0x10000000;
  std::array<uint8_t, 64> checksum = {};
  uint32_t body_bytes = 0;
  std::array<uint8_t, 2> protection = {};
  uint8_t model_type = kUncompiledGraph;
  uint8_t generation_mode = 0;
  std::array<char, 32> name = {"model"};
  std::array<uint8_t, 36> user_data = {};
  uint32_t ir_version = 2;
  std::array<uint8_t, 100> reserved = {};

  // The body begins with the table of partitions.
  uint32_t partition_count = 1;
  uint32_t partition_type = 0;
  uint32_t partition_offset = 0;
  uint32_t partition_bytes = 0;
};
static_assert(sizeof(FileHeader) == 272 && std::endian::native == std::endian::little);

constexpr auto kElementTypes = std::to_array<std::pair<DataType, om::ElementType>>({
    {DataType::F32, om::FLOAT32},
    {DataType::QS8, om::INT8},
    {DataType::QU8, om::UINT8},
    {DataType::I32, om::INT32},
    {DataType::I64, om::INT64},
});

// The DDK infers all types and shapes but those of Data and Const ops.
void describe(om::Description& description, const TensorType& type) {
  description.set_element_type(name_for(kElementTypes, type.dtype).value());
  description.mutable_shape()->mutable_sizes()->Add(type.shape.begin(), type.shape.end());
  description.set_layout("NCHW");
  description.set_has_out_attr(true);
  description.set_device_type("NPU");
}

template <class Owner>
om::Value& add_attribute(Owner& owner, const std::string& name) {
  om::Attribute& attribute = *owner.add_attributes();
  attribute.set_name(name);
  return *attribute.mutable_value();
}

om::List& list_of(om::Value& value, om::List::Kind kind) {
  value.mutable_list()->set_kind(kind);
  return *value.mutable_list();
}

void store(om::Value& value, const Attribute& attribute) {
  std::visit(
      Overloaded{[&](int64_t integer) { value.set_integer(integer); },
                 [&](float real) { value.set_real(real); }, [&](bool flag) { value.set_flag(flag); },
                 [&](const std::string& word) { value.set_word(word); },
                 [&](const std::vector<int64_t>& list) {
                   list_of(value, om::List::INTEGERS).mutable_integers()->Add(list.begin(), list.end());
                 },
                 [&](const std::vector<float>& list) {
                   list_of(value, om::List::REALS).mutable_reals()->Add(list.begin(), list.end());
                 }},
      attribute);
}

om::Op& add_op(om::Graph& graph, const std::string& name, std::string_view type) {
  om::Op& stored = *graph.add_ops();
  stored.set_name(name);
  stored.set_type(std::string(type));
  stored.set_has_out_attr(true);
  stored.set_id(graph.ops_size() - 1);
  add_attribute(stored, "version").set_integer(kOpVersion);
  return stored;
}

std::string edge_name(const Model& model, const Edge& edge) {
  return text("{}:{}", model.ops[edge.op].name, edge.output);
}

void store_inputs(om::Op& stored, const Model& model, const Op& op) {
  for (const std::optional<Edge>& edge : op.inputs) {
    stored.add_inputs(edge ? edge_name(model, *edge) : "");
    if (!edge) continue;
    describe(*stored.add_input_descriptions(), {});
    stored.add_input_is_constant(model.ops[edge->op].value.has_value());
  }
  *list_of(add_attribute(stored, "is_input_const"), om::List::FLAGS).mutable_flags() =
      stored.input_is_constant();
}

void store_op(om::Graph& graph, const Model& model, const Op& op) {
  om::Op& stored = add_op(graph, op.name, stored_type(op.type));
  for (const auto& [name, attribute] : op.attributes) store(add_attribute(stored, name), attribute);
  describe(*stored.add_output_descriptions(), op.value ? op.value->type() : op.declared);
  if (op.value) {
    om::Tensor& tensor = *add_attribute(stored, "value").mutable_tensor();
    describe(*tensor.mutable_description(), op.value->type());
    tensor.set_data(op.value->bytes().data(), op.value->bytes().size());
  } else if (op.type == kData) {
    stored.add_inputs("");
    describe(*stored.add_input_descriptions(), op.declared);
    graph.add_inputs(op.name + ":0");
  } else {
    store_inputs(stored, model, op);
  }
}

void store_results(om::Graph& graph, const Model& model) {
  om::Op& stored = add_op(graph, kResultsName, kResults);
  for (const Edge& edge : model.outputs) {
    graph.add_outputs(text("{}:{}", kResultsName, stored.inputs_size()));
    stored.add_inputs(edge_name(model, edge));
    stored.add_source_names(model.ops[edge.op].name);
    stored.add_source_outputs(static_cast<int64_t>(edge.output));
    describe(*stored.add_input_descriptions(), {});
    describe(*stored.add_output_descriptions(), {});
  }
}

TensorType type_of(const om::Description& description) {
  const std::optional<DataType> dtype = kind_for(kElementTypes, description.element_type());
  require(dtype.has_value(), "its element type is {}, but qport reads float32, int8, uint8, int32 and int64",
          static_cast<int>(description.element_type()));
  TensorType type = {*dtype, {description.shape().sizes().begin(), description.shape().sizes().end()}};
  check_type(type);
  return type;
}

// Lists of words and of flags say nothing that the graph does not.
std::optional<Attribute> read_attribute(const om::Value& value) {
  const om::List& list = value.list();
  switch (value.content_case()) {
    case om::Value::kInteger: return value.integer();
    case om::Value::kReal: return value.real();
    case om::Value::kFlag: return value.flag();
    case om::Value::kWord: return value.word();
    case om::Value::kList:
      if (list.kind() == om::List::REALS) return std::vector(list.reals().begin(), list.reals().end());
      return std::vector(list.integers().begin(), list.integers().end());
    default: return std::nullopt;
  }
}

using OpIndices = std::unordered_map<std::string_view, size_t>;

std::optional<Edge> read_edge(std::string_view name, const OpIndices& indices) {
  if (name.empty()) return std::nullopt;
  const size_t colon = name.rfind(':');
  const auto source = indices.find(name.substr(0, colon));
  Edge edge;
  const bool numbered = colon != std::string_view::npos &&
                        std::from_chars(name.data() + colon + 1, name.end(), edge.output).ec == std::errc();
  require(numbered && source != indices.end(), "its input '{}' is no op's output", name);
  edge.op = source->second;
  return edge;
}

Op read_op(const om::Op& stored, const OpIndices& indices) {
  Op op = {stored.name(), stored.type()};
  for (const std::string& input : stored.inputs()) op.inputs.push_back(read_edge(input, indices));
  for (const om::Attribute& attribute : stored.attributes()) {
    if (auto value = read_attribute(attribute.value())) op.attributes[attribute.name()] = std::move(*value);
    if (op.type != kConst || attribute.name() != "value") continue;
    const om::Tensor& tensor = attribute.value().tensor();
    const TensorType type = type_of(tensor.description());
    require(tensor.data().size() == type.bytes(), "its value has {} bytes, but {} takes {}",
            tensor.data().size(), to_string(type), type.bytes());
    op.value = Array::copy_of(type, std::as_bytes(std::span(tensor.data())));
  }
  if (op.type == kData) {
    require(stored.input_descriptions_size() > 0, "it has no shape");
    op.declared = type_of(stored.input_descriptions(0));
  }
  return op;
}

Model read_graph(const om::Graph& graph) {
  require(static_cast<size_t>(graph.ops_size()) <= kMaxNodes, "it has {} ops; the limit is {}",
          graph.ops_size(), kMaxNodes);
  OpIndices indices;
  for (const om::Op& stored : graph.ops()) {
    if (stored.type() == kResults) continue;
    require(indices.emplace(stored.name(), indices.size()).second, "two ops are named '{}'", stored.name());
  }
  Model model;
  for (const om::Op& stored : graph.ops()) {
    Op op = within(text("op '{}'", stored.name()), [&] { return read_op(stored, indices); });
    if (op.type != kResults) {
      model.ops.push_back(std::move(op));
      continue;
    }
    for (const std::optional<Edge>& edge : op.inputs) {
      if (edge) model.outputs.push_back(*edge);
    }
  }
  require(!model.outputs.empty(), "it has no {} op to name its results", kResults);
  return model;
}

}  // namespace

std::string serialize_om(const Model& model) {
  om::Model stored;
  stored.set_name("model");
  stored.set_custom_version("1");
  add_attribute(stored, kManifestAttribute).set_word(model.manifest);
  om::Graph& graph = *stored.add_graphs();
  graph.set_name("graph");
  for (const Op& op : model.ops) store_op(graph, model, op);
  store_results(graph, model);

  const size_t message_bytes = stored.ByteSizeLong();
  require(message_bytes + sizeof(FileHeader) <= kMaxOmBytes,
          "the model takes {} MiB, and HiAI builds at most {}; quantize it, or cut it with --outputs",
          message_bytes >> 20, kMaxOmBytes >> 20);
  FileHeader header;
  header.partition_bytes = message_bytes;
  header.body_bytes = sizeof header + message_bytes - header.header_bytes;
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  stored.AppendToString(&bytes);
  return bytes;
}

Model parse_om(std::string_view bytes) {
  const FileHeader expected;
  FileHeader header;
  require(bytes.size() >= sizeof header && bytes.starts_with({expected.magic.data(), expected.magic.size()}),
          "it is not a HiAI model: it lacks the header that begins with 'IMOD'");
  std::memcpy(&header, bytes.data(), sizeof header);
  require(
      header.model_type == kUncompiledGraph && header.header_bytes == expected.header_bytes &&
          header.partition_count == 1,
      "it is a compiled model (type {}), which only the device can run; give qport the {} that it exported",
      header.model_type, kOmFile);
  bytes.remove_prefix(sizeof header);
  require(size_t{header.partition_offset} + header.partition_bytes <= bytes.size(),
          "it is cut off: its graph takes {} bytes, and {} are there", header.partition_bytes, bytes.size());

  om::Model stored;
  const std::string_view message = bytes.substr(header.partition_offset, header.partition_bytes);
  require(
      stored.ParseFromArray(message.data(), static_cast<int>(message.size())) && stored.graphs_size() == 1,
      "it is damaged: it does not hold one graph");
  Model model = read_graph(stored.graphs(0));
  for (const om::Attribute& attribute : stored.attributes()) {
    if (attribute.name() == kManifestAttribute) model.manifest = attribute.value().word();
  }
  return model;
}

}  // namespace qport::hiai
