// One ONNX node while it is lowered.
#pragma once

#include <set>
#include <string_view>

#include "converter/common/lowerings.h"
#include "converter/onnx/model.h"
#include "support/messages.h"

namespace qport::onnx_import {

using Integers = std::vector<int64_t>;

class OnnxNode {
 public:
  OnnxNode(Importer& importer, const NodeRecord& record);

  Importer& build;
  // Empty where an optional input is left out. Wrappers replace operands before they hand the node on.
  std::vector<lower::OptionalId> operands;
  // The results after the first, which the lowering returns. Empty where one is not supported.
  std::vector<lower::OptionalId> further_results;

  int64_t opset() const { return record_.opset; }
  const std::vector<std::string>& outputs() const { return record_.outputs; }

  TensorId input(size_t index = 0) const;
  lower::OptionalId optional_input(size_t index) const;
  std::vector<TensorId> inputs() const;

  // The attribute, if the node has it. T is one of AttributeValue's alternatives.
  template <class T>
  std::optional<T> find(std::string_view name) {
    const AttributeValue* value = read(name);
    if (value == nullptr) return std::nullopt;
    require(std::holds_alternative<T>(*value), "the attribute '{}' has the wrong type", name);
    return std::get<T>(*value);
  }
  template <class T>
  T required(std::string_view name) {
    std::optional<T> value = find<T>(name);
    require(value.has_value(), "the attribute '{}' is missing", name);
    return std::move(*value);
  }
  int64_t integer(std::string_view name, int64_t absent) { return find<int64_t>(name).value_or(absent); }
  bool flag(std::string_view name, bool absent = false) { return integer(name, absent ? 1 : 0) != 0; }
  float real(std::string_view name, float absent) { return find<float>(name).value_or(absent); }
  int64_t axis(int64_t absent, std::string_view name = "axis");  // of input 0, counted from the front

  // The meaning of a text attribute. The first choice is the default, and an unlisted value is refused.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    std::vector<std::string_view> words;
    for (const auto& [word, meaning] : choices) words.push_back(word);
    return choices.begin()[choose(name, words)].second;
  }
  // Refuses any other value of an attribute.
  void expect(std::string_view name, int64_t only_value);
  // For attributes that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);

  // A constant operand that older opsets gave as an attribute.
  std::optional<Integers> integers_from(size_t index, std::string_view attribute);
  std::optional<float> real_from(size_t index, std::string_view attribute);

  // Lowers another operator of the same opset as a part of this one, and gives its first result.
  TensorId apply(std::string_view type, std::vector<lower::OptionalId> arguments,
                 AttributeMap attributes = {});

  void refuse_unread_attributes() const;

 private:
  const AttributeValue* read(std::string_view name);
  size_t choose(std::string_view name, const std::vector<std::string_view>& words);

  const NodeRecord& record_;
  std::set<std::string_view> unread_;
};

using Lowering = TensorId (*)(OnnxNode&);

// What an operator does with operands that are integer codes, as between QLinear operators.
enum class OnCodes : uint8_t {
  Computes,  // it treats them as plain numbers
  Selects,   // its results are codes of the same encoding, so it may as well work on their real values
  Knows,     // its lowering sees them as they are
};

struct OperatorEntry {
  std::string_view type;
  Lowering lower;
  OnCodes on_codes = OnCodes::Computes;
};

std::span<const OperatorEntry> core_ml_operators();
std::span<const OperatorEntry> dynamic_operators();
std::span<const OperatorEntry> fused_operators();
std::span<const OperatorEntry> layer_operators();
std::span<const OperatorEntry> math_operators();
std::span<const OperatorEntry> movement_operators();
std::span<const OperatorEntry> quantized_operators();
std::span<const OperatorEntry> recurrent_operators();
std::span<const OperatorEntry> resize_operators();
std::span<const OperatorEntry> value_operators();

// The lowering of a supported operator, for those that wrap another.
Lowering lowering_of(std::string_view type);

// A quantized tensor's codes as F32 numbers.
TensorId codes_as_numbers(Importer& build, TensorId codes);

}  // namespace qport::onnx_import
