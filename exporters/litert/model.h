// A LiteRT model on its way to a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exporters/common/layout_assignment.h"
#include "exporters/litert/operations.h"

namespace qport::litert {

using OperandId = LayoutAssignment::OperandId;

inline constexpr int64_t kMostDepthwiseTaps = 25;  // in XNNPACK's largest depthwise kernel

// The graph's tensor that an operand stands for.
struct Provenance {
  Shape shape;
  Order order = Order::Plain;
  Origin origin;
};

struct Operand {
  TensorType type;  // with the shape as it is stored
  std::optional<Array> value;
  std::optional<schema::Type> stored_as;  // for truth values and 64-bit biases, which the IR has no type for
  std::string name;
  std::optional<Provenance> provenance;
};

struct Operation {
  Builtin code = Builtin::ADD;
  std::vector<OperandId> inputs;
  OperandId output = 0;
  schema::OptionsUnion options;
  std::optional<OperandId> idle_output;  // comes first, and nothing reads it: the values of TOPK_V2
};

struct Model {
  std::vector<Operand> operands;
  std::vector<Operation> operations;  // in running order
  std::vector<OperandId> inputs;
  std::vector<OperandId> outputs;

  // The type of what an operation works on.
  const TensorType& data_type(const Operation& operation) const {
    return operands[operation.inputs[operation.code == Builtin::TRANSPOSE_CONV ? 2 : 0]].type;
  }
};

// versions.cpp: the lowest version of the operator that has this form. Delegates go by it.
int32_t version_of(const Model& model, const Operation& operation);

// delegates.cpp: for each accelerator, a line that says which operators it would leave behind.
std::vector<std::string> delegate_notes(const Model& model);

// model_file.cpp: the graph is the one that the model was made from.
std::string serialize(const Model& model, const Graph& graph);

}  // namespace qport::litert
