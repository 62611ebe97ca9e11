// The graph under construction while a source model is read.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/builder.h"

namespace qport {

// A builder that knows the source's tensor names and folds constants, so shape arithmetic resolves during
// import. Source operators see only F32, I32 and I64, except around quantize and dequantize operators.
//
// A dequantized constant stays a Convert of its codes, even through a transpose or reshape, so that the
// passes can give those codes to an integer layer. To every other operator it is just a constant.
class Importer : public Builder {
 public:
  // Gives the source's weight of that name, if there is one. It is asked once, at the first use.
  using WeightReader = std::function<std::optional<Array>(const std::string& name)>;

  Importer(Graph& graph, WeightReader read_weight);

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

  // Whether a constant was computed from a tensor's sizes, and so would differ at another input size.
  bool follows_sizes(TensorId id);
  void mark_as_sizes(TensorId id) { from_sizes_.insert(id); }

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
  std::unordered_set<TensorId> from_sizes_;
  size_t settled_nodes_ = 0;
};

}  // namespace qport
