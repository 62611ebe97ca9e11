// Appends to a HiAI model, and knows which op stands for each tensor of the graph.
//
// The DDK pads shapes of lower rank in ways that differ from op to op, so ops are given tensors of rank 4,
// with leading axes of size 1. A tensor is reshaped only when an op needs it so, and then only once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "exporters/hiai/classes.h"
#include "exporters/hiai/model.h"
#include "ir/graph.h"

namespace qport::hiai {

Shape stored_shape(const Shape& shape);

// An op's output and the shape that it has there.
struct Value {
  Edge edge;
  Shape shape;
};

class ModelBuilder {
 public:
  explicit ModelBuilder(const Graph& graph);

  void set_name(const std::string& name);

  Edge add(std::string_view type, const std::vector<Edge>& inputs, Attributes attributes = {});
  Edge constant(const Array& values);
  Edge integers(const std::vector<int64_t>& values, const Shape& shape = {});

  Edge activate(Edge x, const Function& function);
  Edge cast(Edge x, TypeCode from, TypeCode to);
  Edge pad(Edge x, const Pad& pad);
  Edge permute(Edge x, const std::vector<int64_t>& order);
  Edge to_nchw(Edge x, const Shape& nhwc);
  Edge concatenate(const std::vector<Edge>& parts, int64_t axis);

  // A quantized tensor is held as the floats that it was made from: a layer quantizes its own input.
  Value value(TensorId id);
  Edge operand(TensorId id, const Shape& shape);
  Edge operand(TensorId id) { return operand(id, stored_shape(graph_.shape(id))); }
  void define(TensorId id, Value value) { held_[id] = std::move(value); }
  void define(TensorId id, Edge edge) { define(id, {edge, stored_shape(graph_.shape(id))}); }

  Model finish();

 private:
  Edge append(Op op);
  Edge reshape(Edge x, const Shape& shape);

  const Graph& graph_;
  Model model_;
  std::string name_;
  std::vector<std::optional<Value>> held_;
  std::vector<bool> before_layers_;  // by op: an input reaches it without passing a convolution
  std::map<std::pair<size_t, Shape>, Edge> reshapes_;
};

// layers.cpp
void write_layer(ModelBuilder& model, const Graph& graph, const Node& node);

std::vector<int64_t> as_list(Size2 size);
std::vector<int64_t> as_list(const Pads& pads);

}  // namespace qport::hiai
