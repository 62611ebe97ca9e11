#include "exporters/litert/reader/file.h"

#include <algorithm>
#include <map>
#include <set>

#include "converter/common/lowerings.h"
#include "converter/common/stored_types.h"
#include "exporters/litert/fields.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

constexpr size_t kMostTensors = 8 * kMaxNodes;
constexpr size_t kMostListed = 16 * kMaxNodes;  // of all operators' inputs and outputs
constexpr size_t kLongestName = 256;            // TensorFlow joins the names of all that it fused

std::string short_name(const flatbuffers::String* name) {
  return std::string(text_of(name).substr(0, kLongestName));
}

StoredType stored_type_of(schema::Type type) {
  switch (type) {
    case schema::Type::FLOAT32: return StoredType::F32;
    case schema::Type::FLOAT16: return StoredType::F16;
    case schema::Type::FLOAT64: return StoredType::F64;
    case schema::Type::BOOL: return StoredType::Bool;
    case schema::Type::INT16: return StoredType::I16;
    case schema::Type::INT32: return StoredType::I32;
    case schema::Type::INT64: return StoredType::I64;
    default:
      refuse("its element type, {} ({}), is not supported", schema::EnumNameType(type),
             static_cast<int>(type));
  }
}

std::optional<DataType> type_of_codes(schema::Type type, bool has_scale) {
  switch (type) {
    case schema::Type::INT8: return DataType::QS8;
    case schema::Type::UINT8: return DataType::QU8;
    case schema::Type::INT4: return DataType::QS4;
    case schema::Type::INT16: return has_scale ? std::optional(DataType::QS16) : std::nullopt;
    default: return std::nullopt;
  }
}

// The list need not be aligned for its 64-bit numbers.
std::vector<int32_t> zero_points_of(const schema::Quantization& quant) {
  if (!quant.zero_points()) return {};
  const size_t count = quant.zero_points()->size();
  const std::span bytes(reinterpret_cast<const std::byte*>(quant.zero_points()->Data()),
                        count * sizeof(int64_t));
  std::vector<int32_t> narrow;
  for (const int64_t zero_point :
       decode(StoredType::I64, {static_cast<int64_t>(count)}, bytes).to_integers()) {
    if (!std::in_range<int32_t>(zero_point)) refuse("its zero point {} is not a code", zero_point);
    narrow.push_back(static_cast<int32_t>(zero_point));
  }
  return narrow;
}

Array decode_codes(const TensorType& type, std::span<const std::byte> bytes) {
  check_type(type);
  const size_t expected = type.dtype == DataType::QS4 ? (type.bytes() + 1) / 2 : type.bytes();
  require(bytes.size() == expected, "it has {} bytes, but {} takes {}", bytes.size(), to_string(type),
          expected);
  if (type.dtype != DataType::QS4) return Array::copy_of(type, bytes);
  Array codes(type);
  const std::span<int8_t> values = codes.mutable_values<int8_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    const int half = std::to_integer<int>(bytes[i / 2]) >> (i % 2 * 4) & 0xF;
    values[i] = static_cast<int8_t>(half < 8 ? half : half - 16);
  }
  return codes;
}

}  // namespace

File::File(FileContent content) : content_(std::move(content)) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(content_.bytes.data());
  const size_t size = content_.bytes.size();
  require(size >= kLeastBufferBytes && schema::ModelBufferHasIdentifier(bytes),
          "it does not begin as a LiteRT model does; a .task or .zip file must be unpacked first");
  require(size < FLATBUFFERS_MAX_BUFFER_SIZE, "it has {} bytes, which is too many", size);
  flatbuffers::Verifier verifier(bytes, size, kMaxNesting, 4 * kMostTensors);
  require(schema::VerifyModelBuffer(verifier), "it is damaged or cut off; copy or convert it again");
  model_ = schema::GetModel(bytes);
  require(model_->version() == 3, "it has format version {}, and qport reads 3", model_->version());
  require(model_->subgraphs() && model_->subgraphs()->size() > 0, "it holds no graph");

  const schema::SubGraph& subgraph = *model_->subgraphs()->Get(0);
  tensors_ = items_of(subgraph.tensors());
  require(tensors_.size() <= kMostTensors, "it has {} tensors, and the limit is {}", tensors_.size(),
          kMostTensors);
  read_operators(subgraph);
  read_ports(subgraph);
  name_tensors();
}

std::vector<TensorIndex> File::indices(const flatbuffers::Vector<int32_t>* list, TensorIndex lowest) {
  std::vector<TensorIndex> found = items_of(list);
  listed_ += found.size();
  require(listed_ <= kMostListed, "its operators list more than {} tensors in all, which is the limit",
          kMostListed);
  for (const TensorIndex index : found) {
    if (index < lowest || index >= std::ssize(tensors_))
      refuse("it refers to tensor {}, but has {}", index, tensors_.size());
  }
  return found;
}

void File::read_operators(const schema::SubGraph& subgraph) {
  const std::vector<const schema::OperatorCode*> codes = items_of(model_->operator_codes());
  const std::vector<const schema::Operator*> stored = items_of(subgraph.operators());
  require(stored.size() <= kMaxNodes, "the model has {} nodes, and the limit is {}", stored.size(),
          kMaxNodes);
  for (const schema::Operator* entry : stored) {
    require(entry->code_index() < codes.size(), "it refers to operator code {}, but has {}",
            entry->code_index(), codes.size());
    const schema::OperatorCode& kind = *codes[entry->code_index()];
    const Builtin code = std::max(kind.code(), static_cast<Builtin>(kind.short_code()));
    std::string type =
        code == Builtin::CUSTOM ? short_name(kind.custom_name()) : schema::EnumNameBuiltin(code);
    if (type.empty()) type = text("builtin operator {}", static_cast<int32_t>(code));
    operators_.push_back(
        {code, std::move(type), indices(entry->inputs(), kLeftOut), indices(entry->outputs(), 0), entry});
  }
}

void File::read_ports(const schema::SubGraph& subgraph) {
  const std::vector<const schema::Signature*> signatures = items_of(model_->signatures());
  const auto own = std::ranges::find(signatures, 0U, &schema::Signature::subgraph);
  const auto ports = [&](const flatbuffers::Vector<int32_t>* list, bool are_inputs) {
    std::map<int64_t, std::string> signed_names;
    if (own != signatures.end()) {
      for (const schema::NamedTensor* entry : items_of(are_inputs ? (*own)->inputs() : (*own)->outputs()))
        signed_names[entry->tensor()] = short_name(entry->name());
    }
    std::vector<FilePort> found;
    for (const TensorIndex index : indices(list, 0))
      found.push_back(
          {signed_names[index].empty() ? short_name(tensor(index).name()) : signed_names[index], index});
    return found;
  };
  inputs_ = ports(subgraph.inputs(), true);
  outputs_ = ports(subgraph.outputs(), false);
}

void File::name_tensors() {
  names_.resize(tensors_.size());
  std::set<std::string> taken = {""};
  const auto give = [&](TensorIndex index, std::string name) {
    if (!names_[index].empty()) return;
    while (!taken.insert(name).second) name += text("@{}", index);
    names_[index] = std::move(name);
  };
  for (const FilePort& port : inputs_) give(port.tensor, port.name);
  for (const FilePort& port : outputs_) give(port.tensor, port.name);
  for (TensorIndex index = 0; index < std::ssize(tensors_); ++index)
    give(index, short_name(tensor(index).name()));
}

std::span<const std::byte> File::buffer(uint32_t index) const {
  const size_t count = model_->buffers() ? model_->buffers()->size() : 0;
  if (index == 0) return {};
  require(index < count, "it refers to buffer {}, but the file has {}", index, count);
  const schema::Buffer& found = *model_->buffers()->Get(index);
  if (found.offset() > 1) {
    const size_t size = content_.bytes.size();
    require(found.offset() <= size && found.size() <= size - found.offset(),
            "its data lies past the end of the file, which may be cut off");
    return content_.bytes.subspan(found.offset(), found.size());
  }
  if (!found.data()) return {};
  return std::as_bytes(std::span(found.data()->data(), found.data()->size()));
}

std::string_view File::metadata(std::string_view name) const {
  for (const schema::NamedBuffer* entry : items_of(model_->metadata())) {
    if (text_of(entry->name()) != name) continue;
    const std::span<const std::byte> bytes = buffer(entry->buffer());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  return {};
}

Encoding File::encoding(TensorIndex index) const {
  return within(text("tensor '{}'", name(index)), [&]() -> Encoding {
    const schema::Tensor& stored = tensor(index);
    require(!stored.sparsity(), "it is stored sparsely; convert the model without sparsity");
    require(!stored.is_variable(), "it keeps state between runs, which qport does not");
    require(stored.external_buffer() == 0, "its data is in another file");
    const schema::Quantization* quant = stored.quantization();
    require(!quant || quant->details_type() == 0, "it has a custom or blockwise quantization");
    const bool has_scale = quant && quant->scales() && quant->scales()->size() > 0;
    const std::optional<DataType> codes = type_of_codes(stored.type(), has_scale);
    if (!codes) return {widened(stored_type_of(stored.type()))};
    if (!has_scale) return {*codes};
    return lower::linear_encoding(*codes, items_of(quant->scales()), zero_points_of(*quant), quant->axis());
  });
}

std::optional<Array> File::value(TensorIndex index) {
  const Encoding stored = encoding(index);
  return within(text("tensor '{}'", name(index)), [&]() -> std::optional<Array> {
    const std::span<const std::byte> bytes = buffer(tensor(index).buffer());
    const std::vector<int32_t> sizes = items_of(tensor(index).shape());
    const TensorType type = {stored.dtype, {sizes.begin(), sizes.end()}, stored.quant};
    // An empty list, such as the shape of a scalar, has no bytes.
    if (bytes.empty()) return type.shape == Shape{0} ? std::optional(Array(type)) : std::nullopt;
    decoded_bytes_ += std::ssize(bytes);
    require(decoded_bytes_ <= kMaxFileBytes,
            "the constants take more than {} bytes in all, which is the limit", kMaxFileBytes);
    return type.quantized() ? decode_codes(type, bytes)
                            : decode(stored_type_of(tensor(index).type()), type.shape, bytes);
  });
}

}  // namespace qport::litert
