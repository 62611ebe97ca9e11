#include <map>

#include "exporters/litert/metadata.h"
#include "exporters/litert/model.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

constexpr uint32_t kSchemaVersion = 3;
constexpr int32_t kHighestShortCode = 127;

schema::Type stored_type(const Operand& operand) {
  if (operand.stored_as) return *operand.stored_as;
  switch (operand.type.dtype) {
    case DataType::F32: return schema::Type::FLOAT32;
    case DataType::I32:
    case DataType::QS32: return schema::Type::INT32;
    case DataType::I64: return schema::Type::INT64;
    case DataType::QS8: return schema::Type::INT8;
    case DataType::QU8: return schema::Type::UINT8;
    case DataType::QS16: return schema::Type::INT16;
    case DataType::QS4: return schema::Type::INT4;
    case DataType::QU4: break;
  }
  refuse("tensor '{}' is {}, which LiteRT does not have", operand.name, to_string(operand.type));
}

std::vector<uint8_t> stored_bytes(const Operand& operand) {
  Array values = operand.value.value();
  if (operand.stored_as == schema::Type::INT64)
    values = Array::integers({DataType::I64, values.shape()}, values.to_integers());
  const std::span<const uint8_t> bytes = values.values<uint8_t>();
  if (values.dtype() != DataType::QS4) return {bytes.begin(), bytes.end()};
  std::vector<uint8_t> pairs((bytes.size() + 1) / 2);
  for (size_t i = 0; i < bytes.size(); ++i) pairs[i / 2] |= (bytes[i] & 0xF) << (i % 2 * 4);
  return pairs;
}

std::unique_ptr<schema::QuantizationT> stored_quantization(const TensorType& type) {
  if (!type.quantized()) return nullptr;
  auto stored = std::make_unique<schema::QuantizationT>();
  for (int64_t channel = 0; channel < quantization_channels(type).size; ++channel) {
    stored->scales.push_back(type.quant.step(channel));
    stored->zero_points.push_back(type.quant.zero_point(channel));
  }
  if (stored->scales.size() > 1) stored->axis = static_cast<int32_t>(type.quant.axis);
  return stored;
}

template <class Table>
Table& append_to(std::vector<std::unique_ptr<Table>>& tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

class FileBuilder {
 public:
  explicit FileBuilder(const Model& model) : model_(model), subgraph_(append_to(file_.subgraphs)) {
    file_.version = kSchemaVersion;
    file_.description = "Written by qport";
    subgraph_.name = "main";
    add_buffer({});  // the first stays empty, for all computed tensors
    for (const Operand& operand : model.operands) add_tensor(operand);
    for (const Operation& operation : model.operations) add_operator(operation);
    add_ports();
  }

  void add_metadata(const NamedBytes& entry) {
    schema::NamedBufferT& stored = append_to(file_.metadata);
    stored.name = entry.name;
    stored.buffer = add_buffer({entry.bytes.begin(), entry.bytes.end()});
  }

  std::string finish() const {
    flatbuffers::FlatBufferBuilder builder;
    schema::FinishModelBuffer(builder, schema::Model::Pack(builder, &file_));
    return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
  }

 private:
  uint32_t add_buffer(std::vector<uint8_t> bytes) {
    // Half of what a FlatBuffer can hold, which leaves room for the scales and the graph.
    data_bytes_ += std::ssize(bytes);
    require(data_bytes_ <= kMaxFileBytes / 2,
            "its weights take more than {} bytes, the most that qport writes", kMaxFileBytes / 2);
    append_to(file_.buffers).data = std::move(bytes);
    return file_.buffers.size() - 1;
  }

  void add_tensor(const Operand& operand) {
    schema::TensorT& tensor = append_to(subgraph_.tensors);
    tensor.shape.assign(operand.type.shape.begin(), operand.type.shape.end());
    tensor.has_rank = true;
    tensor.type = stored_type(operand);
    tensor.name = operand.name;
    tensor.quantization = stored_quantization(operand.type);
    if (operand.value) tensor.buffer = add_buffer(stored_bytes(operand));
  }

  void add_operator(const Operation& operation) {
    const int32_t version = version_of(model_, operation);
    const auto [index, is_new] = code_indices_.try_emplace({operation.code, version}, code_indices_.size());
    if (is_new) {
      schema::OperatorCodeT& code = append_to(file_.operator_codes);
      code.code = operation.code;
      code.short_code =
          static_cast<int8_t>(std::min(static_cast<int32_t>(operation.code), kHighestShortCode));
      code.version = version;
    }
    schema::OperatorT& stored = append_to(subgraph_.operators);
    stored.code_index = index->second;
    stored.inputs.assign(operation.inputs.begin(), operation.inputs.end());
    if (operation.idle_output) stored.outputs.push_back(static_cast<int32_t>(*operation.idle_output));
    stored.outputs.push_back(static_cast<int32_t>(operation.output));
    stored.options = operation.options;
  }

  void add_ports() {
    schema::SignatureT& signature = append_to(file_.signatures);
    signature.key = "serving_default";
    const auto list = [&](const std::vector<OperandId>& ports, std::vector<int32_t>& indices, auto& names) {
      for (const OperandId id : ports) {
        indices.push_back(static_cast<int32_t>(id));
        schema::NamedTensorT& entry = append_to(names);
        entry.name = model_.operands[id].name;
        entry.tensor = id;
      }
    };
    list(model_.inputs, subgraph_.inputs, signature.inputs);
    list(model_.outputs, subgraph_.outputs, signature.outputs);
  }

  const Model& model_;
  schema::ModelT file_;
  schema::SubGraphT& subgraph_;
  std::map<std::pair<Builtin, int32_t>, uint32_t> code_indices_;
  int64_t data_bytes_ = 0;
};

}  // namespace

std::string serialize(const Model& model, const Graph& graph) {
  FileBuilder builder(model);
  for (const NamedBytes& entry : metadata_entries(model, graph)) builder.add_metadata(entry);
  std::string file = builder.finish();
  append_labels(file, graph);
  return file;
}

}  // namespace qport::litert
