// A HiAI graph as plain data. The C++ source and the .om file are both written from it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/array.h"

namespace qport::hiai {

using Attribute = std::variant<int64_t, float, bool, std::string, std::vector<int64_t>, std::vector<float>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Edge {
  size_t op = 0;  // an index into Model::ops
  size_t output = 0;
};

inline constexpr std::string_view kData = "Data";
inline constexpr std::string_view kConst = "Const";

struct Op {
  std::string name;
  std::string type;  // a class of hiai::op; in a model read from a file, the type that the class is stored as
  std::vector<std::optional<Edge>> inputs;
  Attributes attributes;
  TensorType declared;         // of a Data op
  std::optional<Array> value;  // of a Const op; int8 weights are QS8 with scale 1
};

struct Model {
  std::vector<Op> ops;
  std::vector<Edge> outputs;
  std::string manifest;  // as JSON; empty in a file that qport did not write
};

}  // namespace qport::hiai
