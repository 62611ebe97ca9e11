// An ONNX file as plain structs, which keeps protobuf out of the rest of the importer.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "converter/common/source_model.h"

namespace qport::onnx_import {

inline constexpr int64_t kNewestOpset = 29;

// Decodes a tensor when it is first needed, so that a part of the model that is cut off may hold anything.
// Integers of 16 bits or fewer come as quantized arrays with a scale of 1.
using StoredTensor = std::function<Array()>;

struct Body;
// Stands for an attribute of the node that calls the enclosing function.
struct AttributeReference {
  std::string name;
};
struct UnreadableAttribute {};

using AttributeValue =
    std::variant<UnreadableAttribute, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, StoredTensor, std::shared_ptr<const Body>, AttributeReference>;
using AttributeMap = std::map<std::string, AttributeValue, std::less<>>;

struct NodeRecord {
  std::string name;
  std::string type;  // after its domain, unless that is the standard one: "Conv", "com.microsoft.QGemm"
  std::string overload;
  int64_t opset = 0;  // of the standard domain
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  AttributeMap attributes;
};

// The main graph, a branch or a function. Only the main graph's weights are not Constant nodes.
struct Body {
  std::vector<std::string> inputs;
  std::vector<NodeRecord> nodes;
  std::vector<std::string> outputs;
};

struct LocalFunction {
  Body body;
  AttributeMap defaults;
};
using LocalFunctions = std::map<std::pair<std::string, std::string>, LocalFunction>;  // by type and overload

struct Model {
  std::string name;
  std::vector<SourceInput> inputs;
  Body graph;
  std::map<std::string, StoredTensor> weights;
  LocalFunctions functions;
  std::map<std::string, std::string> properties;  // its metadata
  std::map<std::string, int64_t> narrow_types;    // of the inputs and weights that are narrow integers
};

Model read_model(const Path& file);

// Whether ONNX's number for an element type is that of an integer of 8 or 16 bits.
bool is_narrow_integer(int64_t element_type);
// Puts casts around arithmetic on those, so that it truncates and wraps around as theirs does.
void widen_narrow_arithmetic(Model& model);

// Replaces every call of a local function by the function's nodes.
void inline_functions(Body& body, const LocalFunctions& functions);

}  // namespace qport::onnx_import
