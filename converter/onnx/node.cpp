#include "converter/onnx/node.h"

#include <algorithm>

namespace qport::onnx_import {

OnnxNode::OnnxNode(Importer& importer, const NodeRecord& record) : build(importer), record_(record) {
  for (const std::string& name : record.inputs) {
    operands.push_back(name.empty() ? lower::OptionalId{} : build.tensor(name));
  }
  for (const auto& [name, value] : record.attributes) unread_.insert(name);
}

TensorId OnnxNode::input(size_t index) const {
  const lower::OptionalId operand = optional_input(index);
  require(operand.has_value(), "input {} is missing", index);
  return *operand;
}

lower::OptionalId OnnxNode::optional_input(size_t index) const {
  return index < operands.size() ? operands[index] : std::nullopt;
}

std::vector<TensorId> OnnxNode::inputs() const {
  std::vector<TensorId> all = {input(0)};
  for (size_t index = 1; index < operands.size(); ++index) all.push_back(input(index));
  return all;
}

int64_t OnnxNode::axis(int64_t absent, std::string_view name) {
  return normalize_axis(integer(name, absent), build.rank(input()));
}

void OnnxNode::expect(std::string_view name, int64_t only_value) {
  const int64_t value = integer(name, only_value);
  require(value == only_value, "{}={} is not supported, only {}={}", name, value, name, only_value);
}

void OnnxNode::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) unread_.erase(name);
}

std::optional<Integers> OnnxNode::integers_from(size_t index, std::string_view attribute) {
  const lower::OptionalId operand = optional_input(index);
  return operand ? build.known_integers(*operand, text("the input '{}'", attribute))
                 : find<Integers>(attribute);
}

std::optional<float> OnnxNode::real_from(size_t index, std::string_view attribute) {
  const lower::OptionalId operand = optional_input(index);
  if (!operand) return find<float>(attribute);
  const std::vector<float> values = build.known_floats(*operand, text("the input '{}'", attribute));
  require(values.size() <= 1, "the input '{}' has {} values, but must have one", attribute, values.size());
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

TensorId OnnxNode::apply(std::string_view type, std::vector<lower::OptionalId> arguments,
                         AttributeMap attributes) {
  const NodeRecord record{.opset = opset(), .attributes = std::move(attributes)};
  OnnxNode part(build, record);
  part.operands = std::move(arguments);
  return lowering_of(type)(part);
}

void OnnxNode::refuse_unread_attributes() const {
  require(unread_.empty(), "the attribute '{}' is not supported", join(unread_, "', '"));
}

const AttributeValue* OnnxNode::read(std::string_view name) {
  unread_.erase(name);
  const auto found = record_.attributes.find(name);
  return found == record_.attributes.end() ? nullptr : &found->second;
}

size_t OnnxNode::choose(std::string_view name, const std::vector<std::string_view>& words) {
  const std::string value = find<std::string>(name).value_or("");
  if (value.empty()) return 0;
  const auto found = std::ranges::find(words, value);
  require(found != words.end(), "{}='{}' is not supported; these are: {}", name, value, join(words));
  return found - words.begin();
}

}  // namespace qport::onnx_import
