#include "exporters/litert/metadata.h"

#include <algorithm>
#include <cmath>

#include "converter/common/stored_settings.h"
#include "exporters/litert/archive.h"
#include "exporters/litert/fields.h"
#include "metadata_generated.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

constexpr std::string_view kInfoEntry = "TFLITE_METADATA";
constexpr const char* kInfoIdentifier = "M001";
constexpr std::string_view kOriginsEntry = "qport.origins";
constexpr std::string_view kLabelsFile = "labels.txt";

template <class Table>
std::string packed(const typename Table::NativeTableType& content, const char* identifier = nullptr) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Table::Pack(builder, &content), identifier);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

// Google's libraries prepare only NHWC pictures, in RGB or gray, so no other input is called an image.
metadata::PortInfoT describe_input(const Graph& graph, const Port& port) {
  const Preprocessing& steps = graph.preprocessing;
  const Shape& shape = graph.shape(port.tensor);
  metadata::PortInfoT info;
  info.name = port.name;
  info.content = std::make_unique<metadata::ContentT>();
  const bool is_ready =
      steps.pixel_input || (steps.layout == ImageLayout::ChannelsLast && steps.color != ColorOrder::Bgr);
  if (!is_ready || shape.size() != 4 || (shape[3] != 1 && shape[3] != 3)) {
    info.description = text("The metadata entry '{}' says how pictures are prepared.", kStoredSettingsKey);
    info.content->properties.Set(metadata::FeaturesT{});
    return info;
  }
  info.content->properties.Set(metadata::ImageT{.color_space = shape[3] == 1 ? metadata::ColorSpace::Gray
                                                                             : metadata::ColorSpace::Rgb});
  metadata::NormalizationT normalization = {.mean = steps.mean, .deviation = steps.deviation};
  if (steps.pixel_input) normalization = {.mean = {0}, .deviation = {1}};
  if (normalization.mean.empty() || normalization.deviation.empty()) return info;
  const size_t count = std::max(normalization.mean.size(), normalization.deviation.size());
  normalization.mean.resize(count, normalization.mean[0]);
  normalization.deviation.resize(count, normalization.deviation[0]);
  info.steps.push_back(std::make_unique<metadata::StepT>());
  info.steps.back()->options.Set(std::move(normalization));
  return info;
}

std::string model_info(const Graph& graph) {
  metadata::ModelInfoT info;
  info.name = graph.name;
  info.least_parser_version = "1.0.0";
  metadata::GraphInfoT& ports = *info.graphs.emplace_back(std::make_unique<metadata::GraphInfoT>());
  for (const Port& port : graph.inputs)
    ports.inputs.push_back(std::make_unique<metadata::PortInfoT>(describe_input(graph, port)));

  const auto labels = [](metadata::FileKind kind) {
    return std::make_unique<metadata::PackedFileT>(
        metadata::PackedFileT{.name = std::string(kLabelsFile), .kind = kind});
  };
  const int64_t classes = std::ssize(graph.metadata.class_names);
  bool attached = classes == 0;
  for (const Port& port : graph.outputs) {
    metadata::PortInfoT& output = *ports.outputs.emplace_back(std::make_unique<metadata::PortInfoT>());
    output.name = port.name;
    output.content = std::make_unique<metadata::ContentT>();
    output.content->properties.Set(metadata::FeaturesT{});
    const Shape& shape = graph.shape(port.tensor);
    if (shape.empty() || shape.back() != classes) continue;
    output.files.push_back(labels(metadata::FileKind::AxisLabels));
    attached = true;
  }
  if (!attached) info.files.push_back(labels(metadata::FileKind::ValueLabels));
  return packed<metadata::ModelInfo>(info, kInfoIdentifier);
}

std::string origins_of(const Model& model) {
  metadata::OriginsT origins;
  for (OperandId id = 0; id < model.operands.size(); ++id) {
    if (!model.operands[id].provenance) continue;
    const auto& [shape, order, origin] = *model.operands[id].provenance;
    origins.tensors.push_back(std::make_unique<metadata::TensorOriginT>(
        metadata::TensorOriginT{.tensor = id,
                                .shape = {shape.begin(), shape.end()},
                                .nhwc = order == Order::Nhwc,
                                .name = origin.name,
                                .gains = origin.gains,
                                .channels = {origin.channels.begin(), origin.channels.end()},
                                .axis = static_cast<int32_t>(origin.axis),
                                .offsets = origin.offsets}));
  }
  return packed<metadata::Origins>(origins);
}

// Null if the bytes are not such a table.
template <class Table>
const Table* verified(const std::vector<uint8_t>& bytes, const char* identifier) {
  if (bytes.size() < kLeastBufferBytes) return nullptr;
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  return verifier.VerifyBuffer<Table>(identifier) ? flatbuffers::GetRoot<Table>(bytes.data()) : nullptr;
}

std::map<size_t, Provenance> read_origins(std::string_view entry) {
  const std::vector<uint8_t> bytes(entry.begin(), entry.end());  // aligned
  const auto* origins = verified<metadata::Origins>(bytes, nullptr);
  require(origins != nullptr, "its metadata entry '{}' is damaged; export the model again", kOriginsEntry);
  std::map<size_t, Provenance> found;
  size_t unpacked = 0;
  for (const metadata::TensorOrigin* stored : items_of(origins->tensors())) {
    metadata::TensorOriginT at;
    stored->UnPackTo(&at);
    // Only records that share their lists can add up to more than the entry has.
    unpacked += at.name.size() + at.shape.size() + at.gains.size() + at.channels.size() + at.offsets.size();
    require(unpacked <= bytes.size(), "its metadata entry '{}' is damaged; export the model again",
            kOriginsEntry);
    found[at.tensor] = {{at.shape.begin(), at.shape.end()},
                        at.nhwc ? Order::Nhwc : Order::Plain,
                        {at.name, at.gains, {at.channels.begin(), at.channels.end()}, at.axis, at.offsets}};
  }
  return found;
}

void take_normalization(const metadata::PortInfo& input, Preprocessing& steps) {
  const metadata::Image* image = input.content() ? input.content()->properties_as_Image() : nullptr;
  for (const metadata::Step* step : items_of(input.steps())) {
    const metadata::Normalization* found = step->options_as_Normalization();
    if (!image || !found || !found->mean() || !found->deviation()) continue;
    const std::vector<float> mean(found->mean()->begin(), found->mean()->end());
    const std::vector<float> deviation(found->deviation()->begin(), found->deviation()->end());
    const bool usable = std::ranges::all_of(mean, [](float value) { return std::isfinite(value); }) &&
                        std::ranges::all_of(deviation, [](float value) { return std::isnormal(value); });
    if (usable) steps = {.layout = ImageLayout::ChannelsLast, .mean = mean, .deviation = deviation};
    return;
  }
}

std::vector<std::string> lines_of(std::string_view content) {
  std::vector<std::string> lines;
  while (!content.empty()) {
    std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(line.size() + 1, content.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.emplace_back(line);
  }
  return lines;
}

// Another tool's description. LiteRT runs the model whatever state that is in, so qport does too.
ShippedSettings settings_in_info(const metadata::ModelInfo& info, std::string_view file) {
  ShippedSettings settings;
  if (items_of(info.graphs()).empty()) return settings;
  const metadata::GraphInfo& ports = *info.graphs()->Get(0);
  if (items_of(ports.inputs()).size() == 1)
    take_normalization(*ports.inputs()->Get(0), settings.preprocessing);
  if (settings.preprocessing != Preprocessing{}) settings.metadata.preprocessing_source = kInfoEntry;
  for (const metadata::PortInfo* output : items_of(ports.outputs())) {
    for (const metadata::PackedFile* packed_file : items_of(output->files())) {
      const metadata::FileKind kind = packed_file->kind();
      if (kind != metadata::FileKind::AxisLabels && kind != metadata::FileKind::ValueLabels) continue;
      settings.metadata.class_names =
          lines_of(archived_file(file, text_of(packed_file->name())).value_or(""));
      return settings;
    }
  }
  return settings;
}

}  // namespace

std::vector<NamedBytes> metadata_entries(const Model& model, const Graph& graph) {
  return {{std::string(kInfoEntry), model_info(graph)},
          {std::string(kStoredSettingsKey), settings_json(graph.preprocessing, graph.metadata)},
          {std::string(kOriginsEntry), origins_of(model)}};
}

void append_labels(std::string& file, const Graph& graph) {
  std::string lines;
  for (std::string name : graph.metadata.class_names) {
    std::ranges::replace_if(
        name, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    lines += name + "\n";
  }
  if (!lines.empty()) append_archive(file, kLabelsFile, lines);
}

FileMetadata read_metadata(const std::function<std::string_view(std::string_view name)>& entry,
                           std::string_view file) {
  FileMetadata found;
  const std::string_view described = entry(kInfoEntry);
  const std::vector<uint8_t> bytes(described.begin(), described.end());  // aligned
  if (const auto* info = verified<metadata::ModelInfo>(bytes, kInfoIdentifier)) {
    found.model_name = text_of(info->name());
    found.settings = settings_in_info(*info, file);
  }
  if (const std::string_view json = entry(kStoredSettingsKey); !json.empty())
    found.settings = parse_settings_json(json);
  if (const std::string_view origins = entry(kOriginsEntry); !origins.empty())
    found.provenance = read_origins(origins);
  return found;
}

}  // namespace qport::litert
