// What the translation of one op sees: its inputs, its attributes, and the graph that it appends to.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "exporters/hiai/model.h"
#include "ir/builder.h"
#include "support/messages.h"

namespace qport::hiai {

class Call {
 public:
  Call(const Op& op, Builder& builder, std::vector<std::optional<TensorId>> inputs)
      : build(builder), op_(op), inputs_(std::move(inputs)) {}

  Builder& build;

  const std::string& type() const { return op_.type; }
  size_t count() const { return inputs_.size(); }
  bool has(size_t position) const { return position < count() && inputs_[position]; }

  TensorId input(size_t position = 0) const {
    const std::optional<TensorId> id = position < count() ? inputs_[position] : std::nullopt;
    if (!id) refuse("input {} is not connected", position);
    return *id;
  }
  Shape shape(size_t position = 0) const { return build.shape(input(position)); }

  Array constant(size_t position) const {
    const std::optional<Array> value = build.value(input(position));
    if (!value) refuse("input {} must be a Const", position);
    return *value;
  }
  std::vector<int64_t> integers(size_t position) const { return constant(position).to_integers(); }

  // With no default, the attribute is required.
  template <class T>
  T get(std::string_view name, const std::optional<T>& otherwise = {}) const {
    const auto found = op_.attributes.find(name);
    if (found == op_.attributes.end() && otherwise) return *otherwise;
    const T* value = found == op_.attributes.end() ? nullptr : std::get_if<T>(&found->second);
    if (!value) refuse("its attribute '{}' is missing or has the wrong type", name);
    return *value;
  }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const {
    return get(name, otherwise);
  }
  float real(std::string_view name, float otherwise) const { return get<float>(name, otherwise); }
  bool flag(std::string_view name) const { return get<bool>(name, false); }
  std::string word(std::string_view name, const char* otherwise) const {
    return get<std::string>(name, otherwise);
  }
  int64_t axis(std::string_view name, std::optional<int64_t> otherwise = {}) const {
    return normalize_axis(integer(name, otherwise), shape().size());
  }

  // Applies an operator to the first input.
  TensorId apply(Operator op) const { return build.add(std::move(op), {input()}); }

 private:
  const Op& op_;
  std::vector<std::optional<TensorId>> inputs_;
};

// windows.cpp
TensorId translate_convolution(const Call& call);
TensorId translate_transposed_convolution(const Call& call);
TensorId translate_fully_connected(const Call& call);
TensorId translate_pool(const Call& call);

}  // namespace qport::hiai
