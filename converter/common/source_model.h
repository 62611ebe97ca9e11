// The steps of an import that do not depend on the format.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "converter/common/importer.h"
#include "converter/common/shipped_settings.h"
#include "converter/converter.h"

namespace qport {

using DeclaredShape = std::vector<std::optional<int64_t>>;  // empty entries are sizes left open

struct SourceInput {
  std::string name;
  DataType dtype = DataType::F32;
  std::optional<DeclaredShape> shape;
  Quantization quant;  // for an input that takes codes
};

struct SourceNode {
  std::string name;  // may be empty
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // Builds the node and defines its outputs. Empty when the operator is not supported.
  std::function<void(Importer&)> lower;
};

struct SourceModel {
  std::string name;
  std::vector<SourceInput> inputs;
  std::vector<SourceNode> nodes;  // each after those that it reads
  std::vector<std::string> outputs;
  Importer::WeightReader read_weight;
  ShippedSettings shipped;
};

// Applies the options, skips the nodes that no output needs, and refuses all unsupported operators at once,
// with the tensors to cut at. Then lowers each node, naming it in any refusal, and simplifies the graph.
Graph import_model(const SourceModel& model, const ImportOptions& options);

}  // namespace qport
