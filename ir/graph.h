// A model: tensors, and the nodes that compute them, in the order in which they run.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/array.h"
#include "ir/metadata.h"
#include "ir/operators.h"
#include "ir/preprocessing.h"
#include "ir/rounding.h"

namespace qport {

using TensorId = uint32_t;  // an index into Graph::tensors

// How a tensor relates to one of the source model, so that a report can hold one against the other.
// Channel c here is the source tensor's channel channels[c], less offsets[c], times gains[c], along `axis`.
struct Origin {
  std::string name;               // empty when the source model has no such tensor
  std::vector<float> gains;       // empty when it is not rescaled
  std::vector<int64_t> channels;  // empty when it has all channels in their order
  int64_t axis = 1;
  std::vector<float> offsets;  // empty when it is not shifted

  bool is_unchanged() const { return gains.empty() && channels.empty() && offsets.empty(); }
  bool operator==(const Origin&) const = default;
};

struct Tensor {
  std::string name;  // for people; not necessarily unique
  TensorType type;
  std::optional<Array> value;  // constants only; it has the same type
  Origin origin;
};

struct Node {
  std::string name;
  Operator op;
  std::vector<TensorId> inputs;
  TensorId output = 0;

  // The operator when it is an Op, otherwise null.
  template <class Op>
  const Op* as() const {
    return std::get_if<Op>(&op);
  }
  bool has_residual() const { return is_layer(op) && inputs.size() > kResidual; }
};

// An output may be any tensor, even an input, a constant or another output's.
struct Port {
  std::string name;
  TensorId tensor = 0;
};

inline constexpr std::string_view kNativeTarget = "native";

struct SizeRecord;  // ir/sizes/size_record.h

struct Graph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  std::string target{kNativeTarget};  // whose rules it was quantized under
  std::optional<int> api_level;       // for targets that have levels
  Rounding rounding = Rounding::NearestEven;
  Preprocessing preprocessing;
  Metadata metadata;
  // How the source model follows its input sizes. Null for a graph that is its own source.
  std::shared_ptr<const SizeRecord> size_record;

  const TensorType& type(TensorId id) const { return tensors[id].type; }
  const Shape& shape(TensorId id) const { return tensors[id].type.shape; }
  // Null unless the tensor is a constant. Adding a tensor invalidates this, like the references above.
  const Array* constant(TensorId id) const { return tensors[id].value ? &*tensors[id].value : nullptr; }

  TensorId add_tensor(Tensor tensor);
  TensorId add_constant(Array value, std::string tensor_name);
  std::vector<TensorType> input_types(const Node& node) const;
};

// "node 'conv1' (ConvBias)", as messages begin.
std::string describe(const Node& node);

bool has_quantized_tensors(const Graph& graph);
// Multiply-accumulates of one run of a layer or MatMul; 0 for other nodes.
int64_t multiply_accumulates(const Graph& graph, const Node& node);
// The size of the constants as a .qpm stores them.
int64_t constant_bytes(const Graph& graph);

// Who writes and reads each tensor, as indices into Graph::nodes. A snapshot: it does not follow edits.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  std::optional<size_t> producer(TensorId id) const { return producers_[id]; }
  // In order, and each once.
  const std::vector<size_t>& consumers(TensorId id) const { return consumers_[id]; }
  bool is_output(TensorId id) const { return is_output_[id]; }
  // The only reader of a tensor that is not an output.
  std::optional<size_t> sole_consumer(TensorId id) const;

 private:
  std::vector<std::optional<size_t>> producers_;
  std::vector<std::vector<size_t>> consumers_;
  std::vector<bool> is_output_;
};

// Drops the nodes and tensors that no output needs. Inputs stay. Tensors are renumbered.
void remove_dead_code(Graph& graph);

}  // namespace qport
