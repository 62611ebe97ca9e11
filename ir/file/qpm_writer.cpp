#include <qpm_generated.h>

#include "ir/attributes.h"
#include "ir/file/checksum.h"
#include "ir/file/qpm.h"
#include "ir/size_record.h"
#include "ir/verifier.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <class T>
Offset<flatbuffers::Vector<T>> vector_or_absent(FlatBufferBuilder& out, const std::vector<T>& values) {
  if (values.empty()) return {};
  return out.CreateVector(values);
}

Offset<flatbuffers::Vector<uint8_t>> aligned_bytes(FlatBufferBuilder& out, std::span<const uint8_t> bytes) {
  out.PreAlign(bytes.size(), Array::kAlignment);  // ForceVectorAlignment asserts on more than 32
  return out.CreateVector(bytes.data(), bytes.size());
}

Offset<flatbuffers::Vector<uint8_t>> write_data(FlatBufferBuilder& out, const Array& value) {
  const std::span<const uint8_t> bytes = value.values<uint8_t>();
  if (info(value.dtype()).bits != 4) return aligned_bytes(out, bytes);
  std::vector<uint8_t> packed((bytes.size() + 1) / 2);
  for (size_t i = 0; i < bytes.size(); ++i) packed[i / 2] |= (bytes[i] & 0x0F) << (i % 2 * 4);
  return aligned_bytes(out, packed);
}

std::vector<uint8_t> layout_bytes(const Layout& layout) {
  if (layout.plain()) return {};
  return {layout.order[0], layout.order[1],      layout.order[2],
          layout.order[3], layout.channel_block, layout.output_block};
}

// Parts are written in statements of their own, since compilers differ on the order of arguments.
Offset<file::Tensor> write(FlatBufferBuilder& out, const Tensor& tensor) {
  const TensorType& type = tensor.type;
  const auto data = tensor.value ? write_data(out, *tensor.value) : Offset<flatbuffers::Vector<uint8_t>>();
  const auto name = out.CreateSharedString(tensor.name);
  const auto shape = vector_or_absent(out, type.shape);
  const auto factors = vector_or_absent(out, type.quant.factors);
  const auto zero_points = vector_or_absent(out, type.quant.zero_points);
  const auto layout = vector_or_absent(out, layout_bytes(type.layout));
  const auto origin = out.CreateSharedString(tensor.origin.name);
  const auto gains = vector_or_absent(out, tensor.origin.gains);
  const auto channels = vector_or_absent(out, tensor.origin.channels);
  const auto offsets = vector_or_absent(out, tensor.origin.offsets);
  return file::CreateTensor(out, name, static_cast<uint8_t>(type.dtype), shape, type.quant.scale, factors,
                            zero_points, type.quant.axis, layout, data, origin, gains, channels,
                            tensor.origin.axis, offsets);
}

Offset<file::Attribute> write(FlatBufferBuilder& out, const Attribute& attribute) {
  const auto name = out.CreateSharedString(attribute.name);
  const auto integers = vector_or_absent(out, attribute.integers);
  return file::CreateAttribute(out, name, integers, vector_or_absent(out, attribute.reals));
}

Offset<file::Port> write(FlatBufferBuilder& out, const Port& port) {
  return file::CreatePort(out, out.CreateSharedString(port.name), port.tensor);
}

Offset<file::Node> write(FlatBufferBuilder& out, const Node& node);
Offset<file::SizeStep> write(FlatBufferBuilder& out, const SizeStep& step);

Offset<file::SizeTie> write(FlatBufferBuilder& out, const SizeTie& tie) {
  return file::CreateSizeTie(out, static_cast<uint8_t>(tie.kind), tie.step, tie.other,
                             out.CreateSharedString(tie.node));
}

template <class Item>
auto write_all(FlatBufferBuilder& out, const std::vector<Item>& items) {
  std::vector<decltype(write(out, items[0]))> offsets;
  offsets.reserve(items.size());
  for (const Item& item : items) offsets.push_back(write(out, item));
  return out.CreateVector(offsets);
}

Offset<file::Node> write(FlatBufferBuilder& out, const Node& node) {
  const auto name = out.CreateSharedString(node.name);
  const auto op = out.CreateSharedString(std::string(operator_name(node.op)));
  const auto attributes = write_all(out, attributes_of(node.op));
  return file::CreateNode(out, name, op, attributes, vector_or_absent(out, node.inputs), node.output);
}

template <class Stored, class Value>
flatbuffers::Optional<Stored> optional_number(const std::optional<Value>& value) {
  if (!value) return flatbuffers::nullopt;
  return static_cast<Stored>(*value);
}

Offset<file::Preprocessing> write(FlatBufferBuilder& out, const Preprocessing& steps) {
  const auto mean = vector_or_absent(out, steps.mean);
  const auto deviation = vector_or_absent(out, steps.deviation);
  return file::CreatePreprocessing(
      out, optional_number<uint8_t>(steps.fit), optional_number<uint8_t>(steps.color),
      optional_number<uint8_t>(steps.interpolation), optional_number<uint8_t>(steps.layout), mean, deviation,
      optional_number<float>(steps.crop_ratio), steps.pixel_input);
}

Offset<file::Metadata> write(FlatBufferBuilder& out, const Metadata& metadata) {
  const auto class_names = out.CreateVectorOfStrings(metadata.class_names);
  const auto alphabet = out.CreateVectorOfStrings(metadata.alphabet);
  return file::CreateMetadata(out, optional_number<uint8_t>(metadata.task), class_names, alphabet,
                              out.CreateString(metadata.preprocessing_source));
}

Offset<file::SizeStep> write(FlatBufferBuilder& out, const SizeStep& step) {
  const auto node = write(out, step.node);
  const bool has_tensor = step.tensor.value || step.tensor.type != TensorType{};
  const auto tensor = has_tensor ? write(out, step.tensor) : Offset<file::Tensor>();
  return file::CreateSizeStep(out, static_cast<uint8_t>(step.kind), node, tensor,
                              vector_or_absent(out, step.merged));
}

Offset<file::SizeRecord> write(FlatBufferBuilder& out, const SizeRecord& record) {
  const auto steps = write_all(out, record.steps);
  const auto ties = write_all(out, record.ties);
  const auto origins = write_all(out, record.origins);
  const auto outputs = write_all(out, record.outputs);
  return file::CreateSizeRecord(out, steps, ties, origins, outputs, out.CreateString(record.fixed_because));
}

Offset<file::Model> write(FlatBufferBuilder& out, const Graph& graph) {
  const auto tensors = write_all(out, graph.tensors);
  const auto nodes = write_all(out, graph.nodes);
  const auto inputs = write_all(out, graph.inputs);
  const auto outputs = write_all(out, graph.outputs);
  const auto name = out.CreateString(graph.name);
  const auto target = out.CreateString(graph.target);
  const auto preprocessing = write(out, graph.preprocessing);
  const auto metadata = write(out, graph.metadata);
  const auto size_record = graph.size_record ? write(out, *graph.size_record) : Offset<file::SizeRecord>();
  return file::CreateModel(out, name, tensors, nodes, inputs, outputs, target,
                           optional_number<int32_t>(graph.api_level), static_cast<uint8_t>(graph.rounding),
                           preprocessing, metadata, size_record);
}

// An upper bound, so that the buffer is allocated once and a model past the limit is refused first.
size_t room_for(const Graph& graph) {
  constexpr size_t kPerItem = 1024;
  size_t bytes = constant_bytes(graph) + kPerItem + graph.name.size();
  for (const Tensor& tensor : graph.tensors) {
    const Quantization& quant = tensor.type.quant;
    const Origin& origin = tensor.origin;
    const size_t numbers = quant.factors.size() + quant.zero_points.size() + origin.gains.size() +
                           origin.offsets.size() + origin.channels.size();
    bytes += kPerItem + tensor.name.size() + origin.name.size() + numbers * sizeof(int64_t);
  }
  for (const Node& node : graph.nodes)
    bytes += kPerItem + node.name.size() + node.inputs.size() * sizeof(TensorId);
  require(bytes <= kMaxFileBytes, "the model needs about {} bytes; a .qpm holds at most {}", bytes,
          kMaxFileBytes);
  return bytes;
}

flatbuffers::DetachedBuffer build_file(const Graph& graph) {
  verify(graph);
  FlatBufferBuilder out(room_for(graph));
  // The envelope goes around the model in the same buffer, so that the weights are copied only once.
  const Offset<file::Model> model = write(out, graph);
  out.PreAlign(sizeof(flatbuffers::uoffset_t), Array::kAlignment);
  out.PushElement(model);
  const size_t model_size = out.GetSize();
  const uint64_t checksum = file::checksum({out.GetCurrentBufferPointer(), model_size});
  const Offset<flatbuffers::Vector<uint8_t>> nested =
      out.PushElement(static_cast<flatbuffers::uoffset_t>(model_size));
  file::FinishEnvelopeBuffer(out, file::CreateEnvelope(out, kQpmVersion, checksum, nested));
  return out.Release();
}

}  // namespace

std::vector<std::byte> serialize_qpm(const Graph& graph) {
  const flatbuffers::DetachedBuffer buffer = build_file(graph);
  const auto bytes = std::as_bytes(std::span(buffer.data(), buffer.size()));
  return {bytes.begin(), bytes.end()};
}

void save_qpm(const Graph& graph, const Path& path) {
  const flatbuffers::DetachedBuffer buffer = build_file(graph);
  write_file(path, std::as_bytes(std::span(buffer.data(), buffer.size())));
}

}  // namespace qport
