#include "converter/common/importer.h"

#include <algorithm>
#include <utility>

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

// The quantization of codes after the operator has moved them, if their channels still lie along one axis.
std::optional<Quantization> moved_quantization(const Operator& op, const TensorType& from, const Shape& to) {
  if (!from.quant.per_channel()) return from.quant;
  if (element_count(to) == 0) return std::nullopt;
  const Array before = channel_numbers(from);
  const Array after = reference::evaluate(op, {&before, 1}, {.dtype = DataType::I32, .shape = to});
  const std::span<const int32_t> channels = after.values<int32_t>();
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    const AxisSplit split = split_at(to, axis);
    if (!varies_only_along(channels, split)) continue;
    Quantization quant{.scale = from.quant.scale, .axis = axis};
    for (int64_t index = 0; index < split.size; ++index) {
      quant.factors.push_back(from.quant.factor(channels[index * split.inner]));
      quant.zero_points.push_back(from.quant.zero_point(channels[index * split.inner]));
    }
    if (from.quant.zero_points.size() <= 1) quant.zero_points = from.quant.zero_points;
    return quant;
  }
  return std::nullopt;
}

}  // namespace

Importer::Importer(Graph& graph, WeightReader read_weight)
    : Builder(graph), read_weight_(std::move(read_weight)) {}

TensorId Importer::tensor(const std::string& name) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  std::optional<Array> weight = read_weight_ ? read_weight_(name) : std::nullopt;
  require(weight.has_value(), "the tensor '{}' is not an input, a weight or an earlier node's result", name);
  return names_[name] = constant(std::move(*weight), name);
}

void Importer::define(const std::string& name, TensorId id) {
  fold();
  names_[name] = id;
  Tensor& defined = graph().tensors[id];
  if (has_value(id) || !defined.origin.name.empty()) return;
  defined.name = name;
  defined.origin.name = name;
}

bool Importer::is_constant(TensorId id) {
  fold();
  return has_value(id);
}

std::optional<Array> Importer::value(TensorId id) {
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

TensorId Importer::integers(const std::vector<int64_t>& values, DataType dtype) {
  return constant(Array::integers({.dtype = dtype, .shape = {std::ssize(values)}}, values));
}

bool Importer::follows_sizes(TensorId id) {
  fold();
  return from_sizes_.contains(id);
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
  if (try_move_codes(node)) return false;

  std::vector<Array> operands;
  for (const TensorId id : node.inputs) {
    operands.push_back(*folded_value(id));
    if (from_sizes_.contains(id)) from_sizes_.insert(node.output);
  }
  graph().tensors[node.output].value = reference::evaluate(node.op, operands, type(node.output));
  return true;
}

// Turns a rearrangement of a dequantized constant into the dequantization of rearranged codes.
bool Importer::try_move_codes(Node& node) {
  const bool rearranges = node.as<Transpose>() || node.as<Reshape>() || node.as<Slice>();
  if (!rearranges || !codes_.contains(node.inputs[0])) return false;
  const Tensor stored = graph().tensors[codes_.at(node.inputs[0])];
  const Shape moved_shape = shape(node.output);
  const std::optional<Quantization> quant = moved_quantization(node.op, stored.type, moved_shape);
  if (!quant) return false;

  const DataType code_type = stored.type.dtype;
  const Array codes = stored.value->viewed_as({code_type, stored.type.shape});
  const Array moved = reference::evaluate(node.op, {&codes, 1}, {code_type, moved_shape});
  node.op = Convert{};
  node.inputs = {constant(moved.viewed_as({code_type, moved_shape, *quant}), stored.name)};
  codes_[node.output] = node.inputs[0];
  return true;
}

std::optional<Array> Importer::folded_value(TensorId id) const {
  const auto codes = codes_.find(id);
  return codes == codes_.end() ? Builder::value(id) : dequantize(*graph().constant(codes->second));
}

}  // namespace qport
