// Appends to an NNAPI model, and knows which operands stand for each tensor of the graph.
//
// A feature map stays in the order in which it was computed. It is transposed, or reshaped, only when an
// operation needs it another way, and then only once.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exporters/nnapi/model.h"
#include "ir/graph.h"

namespace qport::nnapi {

enum class Order : uint8_t { Plain, Nhwc };

Shape stored_shape(const Shape& shape, Order order);

// Refuses a type that NNAPI has no operand for.
Operand operand_for(const TensorType& type, Order order = Order::Plain);

class ModelBuilder {
 public:
  ModelBuilder(const Graph& graph, int api_level);

  const Operand& operator[](OperandId id) const { return model_.operands[id]; }
  void set_name(std::string name) { name_ = std::move(name); }

  // Settings. Equal ones share an operand.
  OperandId integer(int64_t value);
  OperandId real(float value);
  OperandId flag(bool value);
  OperandId integers(const std::vector<int64_t>& values, const Shape& shape = {});

  OperandId constant(Operand operand, const Array& values);

  // Refuses an operation that Android would.
  OperandId add(int32_t code, std::vector<OperandId> inputs, Operand result);
  OperandId reshaped(OperandId x, const Shape& shape);
  OperandId transposed(OperandId x, const AxisOrder& order);

  // NHWC if the tensors are feature maps and one of them is held so already.
  Order preferred_order(const std::vector<TensorId>& ids) const;
  OperandId operand(TensorId id, Order order);
  // The tensor's values in their plain order, in whatever shape costs least.
  OperandId values_of(TensorId id);
  // The operand holds the tensor's values in that order, though perhaps in another shape.
  void define(TensorId id, OperandId operand, Order order);
  // Lets the writer go on after a node that it refused.
  void define_placeholder(TensorId id);

  Model finish();

 private:
  OperandId append(Operand operand);
  OperandId setting(int32_t type, const Array& values);
  OperandId tensor_constant(const Array& values, Order order);
  OperandId own_output(OperandId x);

  struct Held {
    std::optional<OperandId> plain;
    std::optional<OperandId> nhwc;
  };

  const Graph& graph_;
  int api_level_;
  Model model_;
  std::string name_;
  std::vector<Held> held_;
  std::vector<bool> may_be_output_;
  std::map<std::string, OperandId> settings_;
  std::map<std::pair<OperandId, Shape>, OperandId> reshapes_;
};

// layers.cpp
void write_layer(ModelBuilder& model, const Graph& graph, const Node& node);
void write_pool(ModelBuilder& model, const Graph& graph, const Node& node, const Pool& pool);

// The fuse code that does most of a clamp's work, and the operations that do the rest of it.
int32_t fuse_code_for(const Function& clamp);
OperandId complete_clamp(ModelBuilder& model, OperandId x, const Function& clamp, int32_t fused);

}  // namespace qport::nnapi
