// qport holds integers of 16 bits or fewer in a wider type, which may be a float.
#include <algorithm>
#include <array>
#include <utility>

#include "converter/onnx/model.h"
#include "support/text.h"

namespace qport::onnx_import {
namespace {

constexpr int64_t kOnnxUint8 = 2;
constexpr int64_t kOnnxInt16 = 5;  // the narrow types have the numbers from uint8 to this one
constexpr int64_t kOnnxInt64 = 7;

using TypesByName = std::map<std::string, int64_t>;

template <size_t Count>
bool is_one_of(const NodeRecord& node, const std::array<std::string_view, Count>& types) {
  return std::ranges::count(types, node.type) > 0;
}

constexpr auto kArithmetic = std::to_array<std::string_view>({"Abs", "Add", "Div", "Mul", "Neg", "Sub"});

// The element type of the node's first result, where that is the type of some operand that is known.
std::optional<int64_t> result_type(const NodeRecord& node, const TypesByName& known) {
  constexpr auto kLikeTheFirst = std::to_array<std::string_view>(
      {"Clip",     "DepthToSpace", "Expand",    "Flatten",  "Gather",       "GatherElements",
       "GatherND", "Identity",     "MaxPool",   "Pad",      "ReduceMax",    "ReduceMin",
       "Relu",     "Reshape",      "Resize",    "Slice",    "SpaceToDepth", "Split",
       "Squeeze",  "Tile",         "Transpose", "Unsqueeze"});
  constexpr auto kLikeAny = std::to_array<std::string_view>({"Concat", "Max", "Min", "Mod", "Where"});
  const auto type_of = [&](size_t index) -> std::optional<int64_t> {
    const auto found = index < node.inputs.size() ? known.find(node.inputs[index]) : known.end();
    return found == known.end() ? std::nullopt : std::optional(found->second);
  };
  if (const auto to = node.attributes.find("to"); node.type == "Cast" && to != node.attributes.end()) {
    const int64_t* number = std::get_if<int64_t>(&to->second);
    return number != nullptr && is_narrow_integer(*number) ? std::optional(*number) : std::nullopt;
  }
  if (node.type == "CastLike") return type_of(1);
  if (node.type == "QuantizeLinear") return type_of(2);
  if (is_one_of(node, kLikeTheFirst)) return type_of(0);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (type_of(index) && (is_one_of(node, kLikeAny) || is_one_of(node, kArithmetic))) return type_of(index);
  }
  return std::nullopt;
}

NodeRecord cast_for(const NodeRecord& node, const std::string& from, const std::string& to, int64_t type) {
  return {.name = node.name,
          .type = "Cast",
          .opset = node.opset,
          .inputs = {from},
          .outputs = {to},
          .attributes = {{"to", type}}};
}

}  // namespace

bool is_narrow_integer(int64_t element_type) {
  return element_type >= kOnnxUint8 && element_type <= kOnnxInt16;
}

void widen_narrow_arithmetic(Model& model) {
  TypesByName known = model.narrow_types;
  std::vector<NodeRecord> nodes;
  for (NodeRecord& node : model.graph.nodes) {
    const std::optional<int64_t> type = node.outputs.empty() ? std::nullopt : result_type(node, known);
    if (type) {
      for (const std::string& name :
           std::span(node.outputs).first(node.type == "Split" ? node.outputs.size() : 1))
        known[name] = *type;
    }
    if (!type || !is_one_of(node, kArithmetic)) {
      nodes.push_back(std::move(node));
      continue;
    }
    const std::string result = std::exchange(node.outputs.front(), node.outputs.front() + "#wide");
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const std::string wide = text("{}#wide{}", result, index);
      nodes.push_back(cast_for(node, std::exchange(node.inputs[index], wide), wide, kOnnxInt64));
    }
    nodes.push_back(node);
    nodes.push_back(cast_for(node, node.outputs.front(), result, *type));
  }
  model.graph.nodes = std::move(nodes);
}

}  // namespace qport::onnx_import
