// Appends to an NNAPI model.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exporters/common/layout_assignment.h"
#include "exporters/nnapi/model.h"
#include "ir/graph.h"

namespace qport::nnapi {

// Refuses a type that NNAPI has no operand for.
Operand operand_for(const TensorType& type, Order order = Order::Plain);

class ModelBuilder final : public LayoutAssignment {
 public:
  ModelBuilder(const Graph& graph, int api_level);

  int api_level() const { return api_level_; }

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
  std::vector<OperandId> add_with_results(int32_t code, std::vector<OperandId> inputs,
                                          std::vector<Operand> results);
  OperandId transposed(OperandId x, const AxisOrder& order) override;

  // Places the operand, which must have the tensor's encoding.
  void define(TensorId id, OperandId operand, Order order);
  // Lets the writer go on after a node that it refused.
  void define_placeholder(TensorId id);

  Model finish();

 private:
  OperandId append(Operand operand);
  OperandId setting(int32_t type, const Array& values);
  OperandId own_output(OperandId x);
  Shape shape_of(OperandId x) const override { return model_.operands[x].shape; }
  OperandId add_reshape(OperandId x, const Shape& shape) override;
  OperandId add_constant(const Array& values) override {
    return constant(operand_for(values.type()), values);
  }

  int api_level_;
  Model model_;
  std::string name_;
  std::vector<bool> may_be_output_;
  std::map<std::string, OperandId> settings_;
};

// layers.cpp
void write_layer(ModelBuilder& model, const Graph& graph, const Node& node);
void write_pool(ModelBuilder& model, const Graph& graph, const Node& node, const Pool& pool);

// The fuse code that does most of a clamp's work, and the operations that do the rest of it.
int32_t fuse_code_for(const Function& clamp);
OperandId complete_clamp(ModelBuilder& model, OperandId x, const Function& clamp, int32_t fused);

}  // namespace qport::nnapi
