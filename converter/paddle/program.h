// A Paddle graph in the vocabulary of the legacy format. Paddle 3's JSON is translated into it as it is read.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "converter/common/source_model.h"

namespace qport::paddle {

// The width of a number varies between Paddle's releases, so all numbers and truth values are doubles here.
struct Attribute {
  std::vector<double> numbers;
  std::string word;
};

using Slots = std::map<std::string, std::vector<std::string>, std::less<>>;  // none of them is empty

struct Operation {
  std::string type;
  Slots inputs;
  Slots outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct Program {
  std::vector<SourceInput> inputs;
  std::vector<Operation> operations;
  std::vector<std::string> outputs;
  // Sorted by name, which is the order of the records in a combined parameter file.
  std::map<std::string, DeclaredShape> parameters;
  // Before Paddle 2.5 there was no rank 0, and only a variable's declared rank tells which a file means.
  std::unordered_map<std::string, size_t> declared_ranks;
};

Program read_legacy_program(std::string_view content);
Program read_json_program(std::string_view content);

// Moves the dequantize operators that PaddleSlim puts behind a layer onto the layer's operands.
void dequantize_before_layers(Program& program);

// Paddle writes -1 for a size that is left open.
template <class Sizes>
DeclaredShape declared_shape(const Sizes& sizes) {
  DeclaredShape shape;
  for (const int64_t size : sizes) shape.push_back(size < 0 ? std::nullopt : std::optional(size));
  return shape;
}

}  // namespace qport::paddle
