#include "converter/common/source_model.h"
#include "exporters/litert/fields.h"
#include "exporters/litert/litert.h"
#include "exporters/litert/metadata.h"
#include "exporters/litert/reader/call.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

Translation translation_of(const FileOperator& op) {
  if (op.outputs.empty()) return nullptr;
  if (Translation found = window_translation(op)) return found;
  if (Translation found = arithmetic_translation(op.code)) return found;
  return movement_translation(op.code);
}

class Reading {
 public:
  explicit Reading(const Path& path)
      : file_(read_file(path)),
        metadata_(
            read_metadata([&](std::string_view name) { return file_.metadata(name); }, file_.content())) {
    if (metadata_.model_name.empty()) metadata_.model_name = path.stem().string();
  }

  Graph run(const ImportOptions& options) {
    SourceModel model = {.name = metadata_.model_name, .shipped = metadata_.settings};
    for (const FilePort& port : file_.inputs()) model.inputs.push_back(source_input(port.tensor));
    for (const FileOperator& op : file_.operators()) model.nodes.push_back(source_node(op));
    std::map<std::string, TensorIndex> outputs;
    for (const FilePort& port : file_.outputs()) {
      model.outputs.push_back(file_.name(port.tensor));
      outputs[model.outputs.back()] = port.tensor;
    }
    // Operators read their own constants, so only an output is asked for.
    model.read_weight = [&](const std::string& name) {
      return outputs.contains(name) ? file_.value(outputs.at(name)) : std::nullopt;
    };
    Graph graph = import_model(model, options);
    for (size_t i = 0; options.outputs.empty() && i < graph.outputs.size(); ++i)
      graph.outputs[i].name = file_.outputs()[i].name;
    // Its scales obey LiteRT's rules, whoever chose them.
    graph.target = kName;
    return graph;
  }

 private:
  SourceInput source_input(TensorIndex index) const {
    const schema::Tensor& tensor = file_.tensor(index);
    const std::vector<int32_t> sizes =
        items_of(tensor.shape_signature() ? tensor.shape_signature() : tensor.shape());
    require(sizes.size() <= kMaxRank, "input '{}' has {} axes, and the limit is {}", file_.name(index),
            sizes.size(), kMaxRank);
    DeclaredShape shape;
    for (const int32_t size : sizes)
      shape.push_back(size == -1 ? std::nullopt : std::optional<int64_t>(size));
    const Encoding encoding = file_.encoding(index);
    return {.name = file_.name(index), .dtype = encoding.dtype, .shape = shape, .quant = encoding.quant};
  }

  SourceNode source_node(const FileOperator& op) {
    SourceNode node = {.type = op.type};
    for (const TensorIndex index : op.inputs)
      node.inputs.push_back(index == kLeftOut ? "" : file_.name(index));
    for (const TensorIndex index : op.outputs) node.outputs.push_back(file_.name(index));
    if (!node.outputs.empty()) node.name = node.outputs[0];
    if (node.name.ends_with(kResultEnding)) node.name.resize(node.name.size() - kResultEnding.size());
    if (const Translation translate = translation_of(op))
      node.lower = [this, &op, translate](Importer& build) { lower(op, translate, build); };
    return node;
  }

  void lower(const FileOperator& op, const Translation& translate, Importer& build) {
    if (!values_) values_.emplace(build);
    Call call(file_, op, build, *values_, held_);
    const auto first_new = static_cast<TensorId>(build.graph().tensors.size());
    const std::vector<Value> results = translate(call);
    require(results.size() == op.outputs.size(), "it has {} outputs, but gives {}", op.outputs.size(),
            results.size());
    for (size_t i = 0; i < results.size(); ++i) define(op.outputs[i], results[i], first_new, build);
  }

  void define(TensorIndex index, Value value, TensorId first_new, Importer& build) {
    const Encoding declared = file_.encoding(index);
    require(!declared.quant.per_channel(),
            "its result has a scale for each channel, which only a constant may have");
    if (!same_encoding(build.peek(value.id), {declared.dtype, build.peek(value.id).shape, declared.quant}))
      value.id = build.convert(value.id, declared);
    held_[index] = value;

    // The plain tensor serves --outputs, and is dropped if nothing reads it. It is not the one to compare.
    const TensorId plain = values_->arranged(value, false);
    const Tensor unnamed = build.graph().tensors[plain];
    build.define(file_.name(index), plain);
    build.graph().tensors[plain].name = unnamed.name;
    build.graph().tensors[plain].origin = unnamed.origin;

    const std::optional<Provenance> source = provenance_of(index, value, build);
    if (!source || (source->order == Order::Nhwc && !value.turned)) return;
    const TensorId id = source->order == Order::Nhwc ? value.id : plain;
    if (id < first_new || build.peek(id).shape != source->shape || build.is_constant(id)) return;
    build.graph().tensors[id].name = file_.name(index);
    build.graph().tensors[id].origin = source->origin;
  }

  // In another tool's file, each tensor is its own source.
  std::optional<Provenance> provenance_of(TensorIndex index, Value value, const Importer& build) const {
    if (!metadata_.provenance)
      return Provenance{
          build.peek(value.id).shape, value.turned ? Order::Nhwc : Order::Plain, {file_.name(index)}};
    const auto found = metadata_.provenance->find(index);
    return found == metadata_.provenance->end() ? std::nullopt : std::optional(found->second);
  }

  File file_;
  FileMetadata metadata_;
  std::optional<TurnedValues> values_;
  Held held_;
};

}  // namespace

bool is_model_file(const Path& path) {
  if (is_folder(path)) return false;
  const FileContent content = read_file(path);
  return has_extension(path, kExtension) || (content.bytes.size() >= kLeastBufferBytes &&
                                             schema::ModelBufferHasIdentifier(content.bytes.data()));
}

Graph read_model_file(const Path& file, const ImportOptions& options) {
  return within(file.string(), [&] { return Reading(file).run(options); });
}

}  // namespace qport::litert
