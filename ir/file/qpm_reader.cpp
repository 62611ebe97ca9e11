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

constexpr std::string_view kDamaged = "the .qpm is cut off or damaged; copy or make it again";

std::span<const uint8_t> as_octets(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

bool is_aligned(const void* address, size_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

template <class Table>
const Table& verified_root(std::span<const uint8_t> bytes) {
  constexpr flatbuffers::uoffset_t kMaxTables = 32 * kMaxNodes;
  flatbuffers::Verifier verifier(bytes.data(), bytes.size(), kMaxNesting, kMaxTables);
  require(is_aligned(bytes.data(), sizeof(uint64_t)) && verifier.VerifyBuffer<Table>(nullptr), kDamaged);
  return *flatbuffers::GetRoot<Table>(bytes.data());
}

template <class Enum>
Enum checked_enum(uint8_t number, Enum last) {
  require(number <= static_cast<uint8_t>(last), "setting {} is unknown to this version of qport", number);
  return static_cast<Enum>(number);
}

template <class Enum>
std::optional<Enum> checked_enum(flatbuffers::Optional<uint8_t> number, Enum last) {
  if (!number) return std::nullopt;
  return checked_enum(*number, last);
}

Array unpack_nibbles(TensorType type, std::span<const uint8_t> packed) {
  require(packed.size() == (type.bytes() + 1) / 2, "{} bytes do not hold {}", packed.size(), to_string(type));
  const int sign_bit = type.dtype == DataType::QS4 ? 0x08 : 0;
  Array array(std::move(type));
  const std::span<int8_t> codes = array.mutable_values<int8_t>();
  for (size_t i = 0; i < codes.size(); ++i) {
    const int nibble = (packed[i / 2] >> (i % 2 * 4)) & 0x0F;
    codes[i] = static_cast<int8_t>((nibble ^ sign_bit) - sign_bit);
  }
  return array;
}

class Reader {
 public:
  explicit Reader(const FileContent& content)
      : owner_(content.owner), budget_(kMostSharing * content.bytes.size()) {}

  Graph read(const file::Model& model) {
    require(model.nodes()->size() <= kMaxNodes, "it has {} nodes; the limit is {}", model.nodes()->size(),
            kMaxNodes);
    Graph graph = {read(model.name()),       read_all(model.tensors()), read_all(model.nodes()),
                   read_all(model.inputs()), read_all(model.outputs()), read(model.target())};
    if (model.api_level()) graph.api_level = *model.api_level();
    graph.rounding = checked_enum(model.rounding(), Rounding::FixedPoint);
    graph.preprocessing = read(*model.preprocessing());
    if (model.metadata() != nullptr) graph.metadata = read(*model.metadata());
    if (model.size_record() != nullptr)
      graph.size_record = std::make_shared<const SizeRecord>(read(*model.size_record()));
    return graph;
  }

 private:
  // Tables may share a string or a vector. This keeps a small file from unfolding into a huge graph.
  static constexpr size_t kMostSharing = 16;

  void spend(size_t bytes) {
    require(bytes <= budget_, kDamaged);
    budget_ -= bytes;
  }

  std::string read(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    spend(stored->size());
    return stored->str();
  }

  // Copied as bytes, since FlatBuffers does not verify the alignment of 64-bit elements.
  template <class T>
  std::vector<T> read(const flatbuffers::Vector<T>* stored) {
    if (stored == nullptr || stored->size() == 0) return {};
    spend(stored->size() * sizeof(T));
    std::vector<T> values(stored->size());
    std::memcpy(values.data(), stored->Data(), values.size() * sizeof(T));
    return values;
  }

  Array read_data(TensorType type, const flatbuffers::Vector<uint8_t>& stored) {
    check_type(type);
    spend(stored.size());
    const std::span<const uint8_t> bytes(stored.data(), stored.size());
    if (info(type.dtype).bits == 4) return unpack_nibbles(std::move(type), bytes);
    if (owner_ && is_aligned(bytes.data(), Array::kAlignment)) {
      return Array::borrow(std::move(type), std::as_bytes(bytes), owner_);
    }
    return Array::copy_of(std::move(type), std::as_bytes(bytes));
  }

  Layout read_layout(const flatbuffers::Vector<uint8_t>* stored) {
    const std::vector<uint8_t> bytes = read(stored);
    if (bytes.empty()) return {};
    require(bytes.size() == sizeof(Layout), kDamaged);
    return {{bytes[0], bytes[1], bytes[2], bytes[3]}, bytes[4], bytes[5]};
  }

  Tensor read(const file::Tensor& stored) {
    Tensor tensor = {
        .name = read(stored.name()),
        .type = {checked_enum(stored.dtype(), DataType::QS32),
                 read(stored.shape()),
                 {stored.scale(), read(stored.factors()), read(stored.zero_points()),
                  stored.quantization_axis()},
                 read_layout(stored.layout())},
        .origin = {read(stored.origin_name()), read(stored.origin_gains()), read(stored.origin_channels()),
                   stored.origin_axis(), read(stored.origin_offsets())}};
    if (stored.data() != nullptr) {
      tensor.value =
          within(text("tensor '{}'", tensor.name), [&] { return read_data(tensor.type, *stored.data()); });
    }
    return tensor;
  }

  Attribute read(const file::Attribute& stored) {
    return {read(stored.name()), read(stored.integers()), read(stored.reals())};
  }

  Node read(const file::Node& stored) {
    return {read(stored.name()), make_operator(read(stored.op()), read_all(stored.attributes())),
            read(stored.inputs()), stored.output()};
  }

  Port read(const file::Port& stored) { return {read(stored.name()), stored.tensor()}; }

  Preprocessing read(const file::Preprocessing& stored) {
    return {checked_enum(stored.fit(), ImageFit::Line),
            checked_enum(stored.color(), ColorOrder::Gray),
            checked_enum(stored.interpolation(), Interpolation::Nearest),
            checked_enum(stored.layout(), ImageLayout::ChannelsLast),
            read(stored.mean()),
            read(stored.deviation()),
            stored.crop_ratio() ? std::optional(*stored.crop_ratio()) : std::nullopt,
            stored.pixel_input()};
  }

  std::string read(const flatbuffers::String& stored) { return read(&stored); }

  Metadata read(const file::Metadata& stored) {
    return {checked_enum(stored.task(), DeclaredTask::Text), read_all(stored.class_names()),
            read_all(stored.alphabet()), read(stored.preprocessing_source())};
  }

  SizeStep read(const file::SizeStep& stored) {
    return {checked_enum(stored.kind(), SizeStep::Kind::Regrouped), read(*stored.node()),
            stored.tensor() != nullptr ? read(*stored.tensor()) : Tensor{}, read(stored.merged())};
  }

  SizeTie read(const file::SizeTie& stored) {
    return {checked_enum(stored.kind(), SizeTie::Kind::SameShape), stored.step(), stored.other(),
            read(stored.node())};
  }

  SizeRecord read(const file::SizeRecord& stored);

  template <class Table>
  auto read_all(const flatbuffers::Vector<flatbuffers::Offset<Table>>* stored)
      -> std::vector<decltype(read(std::declval<const Table&>()))> {
    std::vector<decltype(read(std::declval<const Table&>()))> items;
    for (const Table* table : *stored) items.push_back(read(*table));
    return items;
  }

  std::shared_ptr<const void> owner_;
  size_t budget_;
};

SizeRecord Reader::read(const file::SizeRecord& stored) {
  SizeRecord record = {read_all(stored.steps()), read_all(stored.ties()), read_all(stored.origins()),
                       read_all(stored.outputs()), read(stored.fixed_because())};
  verify(record);
  return record;
}

}  // namespace

bool looks_like_qpm(std::span<const std::byte> bytes) {
  return bytes.size() >= 2 * sizeof(flatbuffers::uoffset_t) &&
         file::EnvelopeBufferHasIdentifier(bytes.data());
}

Graph parse_qpm(const FileContent& content, QpmChecksum checksum) {
  require(looks_like_qpm(content.bytes), "it is not a .qpm file");
  const auto& envelope = verified_root<file::Envelope>(as_octets(content.bytes));
  require(envelope.format_version() >= 1 && envelope.format_version() <= kQpmVersion,
          "it has format version {}, and this qport reads up to {}; use a newer qport",
          envelope.format_version(), kQpmVersion);
  const std::span<const uint8_t> model(envelope.model()->data(), envelope.model()->size());
  require(checksum == QpmChecksum::Ignored || file::checksum(model) == envelope.checksum(), kDamaged);
  Graph graph = Reader(content).read(verified_root<file::Model>(model));
  verify(graph);
  if (envelope.format_version() == 1)
    fix_input_sizes(graph, "its file, of format version 1, does not say which sizes were built into it");
  return graph;
}

Graph load_qpm(const Path& path) {
  const FileContent content = read_file(path);
  return within(path.string(), [&] { return parse_qpm(content); });
}

}  // namespace qport
