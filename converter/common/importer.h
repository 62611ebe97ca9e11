// The graph under construction while a source model is read.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "converter/common/folding_budget.h"
#include "converter/common/size_recorder.h"
#include "ir/builder.h"

namespace qport {

// A builder that knows the source's tensor names and folds constants, so shape arithmetic resolves during
// import. Source operators see only F32, I32 and I64, except around quantize and dequantize operators.
//
// A dequantized constant stays a Convert of its codes, even through a transpose or reshape, so that the
// passes can give those codes to an integer layer. To every other operator it is just a constant.
//
// A lowering that reads a size, or a value that was computed from sizes, is taken to build it into the graph,
// which then refuses any input size that would change it. What only checks or reports a shape peeks instead.
class Importer : public Builder {
 public:
  // Gives the source's weight of that name, if there is one. It is asked once, at the first use.
  using WeightReader = std::function<std::optional<Array>(const std::string& name)>;

  Importer(Graph& graph, WeightReader read_weight);

  void set_name(const std::string& name);
  // A constant that the file holds, and one that is computed. The second kind is limited.
  TensorId weight(Array value, std::string name = {});
  TensorId constant(Array value, std::string name = {});
  // Call it before making an array whose size the file does not bound.
  void require_room_for(const TensorType& type) const { budget_.require_room_for(type); }

  // Refuses a name that nothing has defined.
  TensorId tensor(const std::string& name);
  // Says what the source's name stands for from here on. A name may be defined again.
  void define(const std::string& name, TensorId id);
  bool is_defined(const std::string& name) const { return names_.contains(name); }

  // Whether the tensor is independent of the model's inputs, and if so its value.
  bool is_constant(TensorId id);
  std::optional<Array> value(TensorId id);
  // The same, refusing a value that is not known. `role` is a name for messages, such as "the shape".
  Array known(TensorId id, std::string_view role);
  std::vector<int64_t> known_integers(TensorId id, std::string_view role);
  std::vector<float> known_floats(TensorId id, std::string_view role);

  // The node that computes the tensor, unless it is an input or a constant.
  std::optional<Node> producer(TensorId id);

  // A constant of rank 1.
  TensorId integers(const std::vector<int64_t>& values, DataType dtype = DataType::I64);

  // These tie the graph to what they give.
  TensorType type(TensorId id);
  Shape shape(TensorId id) { return type(id).shape; }
  int64_t size(TensorId id, int64_t axis);

  // These do not.
  TensorType peek(TensorId id) const { return graph().type(id); }
  std::optional<Array> peek_value(TensorId id);
  std::string shape_text(TensorId id) const { return to_string(graph().shape(id)); }
  // Whether a constant was computed from a tensor's sizes, and so would differ at another input size.
  bool follows_sizes(TensorId id);
  // For a lowering that can follow the sizes that it has peeked at.
  SizeRecorder& sizes() { return sizes_; }

  int64_t rank(TensorId id) const { return static_cast<int64_t>(graph().shape(id).size()); }
  DataType dtype(TensorId id) const { return graph().type(id).dtype; }

  // Replaces the nodes added since the last call by constants, where it can. value() calls it.
  void fold();

 private:
  // Codes on their way through rearrangements, which may spread their channels over several axes for a while.
  struct LooseCodes {
    Array codes;
    Quantization quant;
    std::optional<Array> channels;  // of each code, unless there is one scale for all
  };

  std::optional<LooseCodes> loose_codes(TensorId id) const;
  bool try_fold(Node& node);
  bool try_move_codes(Node& node);
  bool has_value(TensorId id) const { return graph().constant(id) != nullptr || codes_.contains(id); }
  std::optional<Array> folded_value(TensorId id) const;

  WeightReader read_weight_;
  std::unordered_map<std::string, TensorId> names_;
  std::unordered_map<TensorId, TensorId> codes_;  // of each dequantized constant
  std::unordered_map<TensorId, LooseCodes> loose_codes_;
  SizeRecorder sizes_;
  FoldingBudget budget_;
  size_t settled_nodes_ = 0;
};

}  // namespace qport
