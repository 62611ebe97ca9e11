#include "converter/common/importer.h"

#include <algorithm>
#include <utility>

#include "ir/job_limits.h"
#include "passes/passes.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport {
namespace {

// An array of the type's shape that holds each element's quantization channel.
Array channel_numbers(const TensorType& type) {
  Array numbers({.dtype = DataType::I32, .shape = type.shape});
  const AxisSplit split = quantization_channels(type);
  const std::span<int32_t> values = numbers.mutable_values<int32_t>();
  for (int64_t row = 0; row < split.outer * split.size; ++row) {
    std::ranges::fill(values.subspan(row * split.inner, split.inner), static_cast<int32_t>(row % split.size));
  }
  return numbers;
}

bool varies_only_along(std::span<const int32_t> values, const AxisSplit& split) {
  for (int64_t row = 0; row < split.outer * split.size; ++row) {
    const int32_t expected = values[row % split.size * split.inner];
    const auto differs = [&](int32_t value) { return value != expected; };
    if (std::ranges::any_of(values.subspan(row * split.inner, split.inner), differs)) return false;
  }
  return true;
}

// The quantization of codes that were moved, if their channels lie along one axis again.
std::optional<Quantization> moved_quantization(const Quantization& old, const Array& channel_numbers) {
  const std::span<const int32_t> channels = channel_numbers.values<int32_t>();
  for (int64_t axis = 0; !channels.empty() && axis < std::ssize(channel_numbers.shape()); ++axis) {
    const AxisSplit split = split_at(channel_numbers.shape(), axis);
    if (!varies_only_along(channels, split)) continue;
    Quantization quant{.scale = old.scale, .axis = axis};
    for (int64_t index = 0; index < split.size; ++index) {
      quant.factors.push_back(old.factor(channels[index * split.inner]));
      quant.zero_points.push_back(old.zero_point(channels[index * split.inner]));
    }
    if (old.zero_points.size() <= 1) quant.zero_points = old.zero_points;
    return quant;
  }
  return std::nullopt;
}

}  // namespace

Importer::Importer(Graph& graph, WeightReader read_weight)
    : Builder(graph), read_weight_(std::move(read_weight)), sizes_(graph) {}

void Importer::set_name(const std::string& name) {
  Builder::set_name(name);
  sizes_.set_node(name);
}

TensorId Importer::weight(Array value, std::string name) {
  budget_.credit_weight(value.type());
  return Builder::constant(std::move(value), std::move(name));
}

TensorId Importer::constant(Array value, std::string name) {
  budget_.spend_bytes(value.type());
  return Builder::constant(std::move(value), std::move(name));
}

TensorType Importer::type(TensorId id) {
  for (int64_t axis = 0; axis < rank(id); ++axis) sizes_.tie_axis(id, axis);
  return peek(id);
}

int64_t Importer::size(TensorId id, int64_t axis) {
  axis = normalize_axis(axis, rank(id));
  sizes_.tie_axis(id, axis);
  return graph().shape(id)[axis];
}

TensorId Importer::tensor(const std::string& name) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  std::optional<Array> stored = read_weight_ ? read_weight_(name) : std::nullopt;
  require(stored.has_value(), "the tensor '{}' is not an input, a weight or an earlier node's result", name);
  return names_[name] = weight(std::move(*stored), name);
}

void Importer::define(const std::string& name, TensorId id) {
  fold();
  names_[name] = id;
  Tensor& defined = graph().tensors[id];
  if (has_value(id) || !defined.origin.name.empty()) return;
  defined.name = name;
  defined.origin.name = name;

  // Quantized or dequantized, it is still the tensor that the float model had.
  const std::vector<Node>& nodes = graph().nodes;
  if (nodes.empty() || nodes.back().output != id || !nodes.back().as<Convert>()) return;
  const Tensor& source = graph().tensors[nodes.back().inputs[0]];
  if ((source.type.quantized() || defined.type.quantized()) && !source.origin.name.empty())
    defined.origin = source.origin;
}

bool Importer::is_constant(TensorId id) {
  fold();
  return has_value(id);
}

std::optional<Array> Importer::value(TensorId id) {
  fold();
  sizes_.tie_value(id);
  return folded_value(id);
}

std::optional<Array> Importer::peek_value(TensorId id) {
  fold();
  return folded_value(id);
}

Array Importer::known(TensorId id, std::string_view role) {
  std::optional<Array> found = value(id);
  require(found.has_value(), "{} ('{}') depends on the input's values, but must be a constant", role,
          graph().tensors[id].name);
  return std::move(*found);
}

std::vector<int64_t> Importer::known_integers(TensorId id, std::string_view role) {
  return known(id, role).to_integers();
}

std::vector<float> Importer::known_floats(TensorId id, std::string_view role) {
  const Array reals = dequantize(known(id, role));
  const std::span<const float> values = reals.values<float>();
  return {values.begin(), values.end()};
}

std::optional<Node> Importer::producer(TensorId id) {
  fold();
  // Nodes and their results are added together, so the results' numbers ascend.
  const std::vector<Node>& nodes = graph().nodes;
  const auto found = std::ranges::lower_bound(nodes, id, {}, &Node::output);
  return found != nodes.end() && found->output == id ? std::optional(*found) : std::nullopt;
}

TensorId Importer::integers(const std::vector<int64_t>& values, DataType dtype) {
  return constant(Array::integers({.dtype = dtype, .shape = {std::ssize(values)}}, values));
}

bool Importer::follows_sizes(TensorId id) {
  fold();
  return sizes_.follows_sizes(id);
}

void Importer::fold() {
  std::vector<Node>& nodes = graph().nodes;
  const auto first_new = nodes.begin() + static_cast<ptrdiff_t>(settled_nodes_);
  std::vector<Node> added(std::make_move_iterator(first_new), std::make_move_iterator(nodes.end()));
  nodes.erase(first_new, nodes.end());
  for (Node& node : added) {
    if (!try_fold(node)) nodes.push_back(std::move(node));
    settled_nodes_ = nodes.size();
  }
}

// Returns whether the node is no longer needed.
bool Importer::try_fold(Node& node) {
  if (!std::ranges::all_of(node.inputs, [&](TensorId id) { return has_value(id); })) return false;
  if (node.as<Convert>() && is_quantized(dtype(node.inputs[0])) && dtype(node.output) == DataType::F32) {
    codes_[node.output] = node.inputs[0];
    return false;
  }
  budget_.spend_work(work_of(graph(), node));
  budget_.spend_bytes(peek(node.output));
  if (try_move_codes(node)) return false;

  std::vector<Array> operands;
  operands.reserve(node.inputs.size());
  for (const TensorId id : node.inputs) operands.push_back(*folded_value(id));
  sizes_.note_folded(node);
  graph().tensors[node.output].value = passes::folded(graph(), node, operands);
  return true;
}

std::optional<Importer::LooseCodes> Importer::loose_codes(TensorId id) const {
  if (const auto loose = loose_codes_.find(id); loose != loose_codes_.end()) return loose->second;
  if (!codes_.contains(id)) return std::nullopt;
  const Array& stored = *graph().constant(codes_.at(id));
  LooseCodes loose{stored.viewed_as({stored.dtype(), stored.shape()}), stored.type().quant};
  if (loose.quant.per_channel()) loose.channels = channel_numbers(stored.type());
  return loose;
}

// Turns a rearrangement of a dequantized constant into the dequantization of rearranged codes.
bool Importer::try_move_codes(Node& node) {
  const bool rearranges = node.as<Transpose>() || node.as<Reshape>() || node.as<Slice>();
  std::optional<LooseCodes> loose = rearranges ? loose_codes(node.inputs[0]) : std::nullopt;
  if (!loose) return false;
  const auto move = [&](Array& array) {
    array = reference::evaluate(node.op, {&array, 1}, {array.dtype(), shape(node.output)});
  };
  move(loose->codes);
  if (loose->channels) move(*loose->channels);
  const std::optional<Quantization> quant =
      loose->channels ? moved_quantization(loose->quant, *loose->channels) : loose->quant;
  if (!quant) {
    loose_codes_.emplace(node.output, std::move(*loose));
    return false;
  }
  node.op = Convert{};
  node.inputs = {constant(loose->codes.viewed_as({loose->codes.dtype(), loose->codes.shape(), *quant}))};
  codes_[node.output] = node.inputs[0];
  return true;
}

std::optional<Array> Importer::folded_value(TensorId id) const {
  const auto codes = codes_.find(id);
  return codes == codes_.end() ? Builder::value(id) : dequantize(*graph().constant(codes->second));
}

}  // namespace qport
