// Appends to a graph, inferring each result's type.
//
//   Graph graph;
//   Builder build(graph);
//   TensorId x = build.input("image", {.shape = {1, 3, 224, 224}});
//   x = build.layer(ConvBias{.activation = Function::relu()}, x, filter, bias);
//   build.output("features", build.add(AdaptivePool{}, {x}));
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace qport {

// An element type with its quantization.
struct Encoding {
  DataType dtype = DataType::F32;
  Quantization quant;
};

inline Encoding encoding_of(const TensorType& type) { return {type.dtype, type.quant}; }

class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  Graph& graph() const { return graph_; }
  // Copies, since the graph's own move when a tensor is added.
  TensorType type(TensorId id) const { return graph_.type(id); }
  Shape shape(TensorId id) const { return graph_.shape(id); }
  std::optional<Array> value(TensorId id) const { return graph_.tensors[id].value; }

  // Names the nodes and tensors that follow: "name", "name#2", "name#3".
  void set_name(std::string name);

  TensorId input(const std::string& name, TensorType type);
  void output(std::string name, TensorId id);
  TensorId constant(Array value, std::string name = {});
  TensorId scalar(float value) { return constant(Array::scalar(value)); }

  // Without an encoding, the result has the type that infer_type() gives.
  TensorId add(Operator op, std::vector<TensorId> inputs, const std::optional<Encoding>& encoding = {});

  // A layer with constant weights. With no bias it gets zeros, of the right type and scale.
  TensorId layer(Operator op, TensorId source, Array filter, std::optional<Array> bias = {},
                 const std::optional<Encoding>& encoding = {});

  TensorId unary(Function function, TensorId x) { return add(Unary{function}, {x}); }
  TensorId binary(BinaryKind kind, TensorId a, TensorId b) { return add(Binary{kind}, {a, b}); }
  TensorId reshape(TensorId x, Shape shape);  // literal sizes, or Reshape::kRemaining
  TensorId transpose(TensorId x, std::vector<int64_t> order) { return add(Transpose{std::move(order)}, {x}); }
  TensorId slice(TensorId x, int64_t axis, int64_t start, int64_t end);
  TensorId convert(TensorId x, const Encoding& encoding) { return add(Convert{}, {x}, encoding); }
  TensorId relayout(TensorId x, const Layout& layout);

 private:
  std::string next_name(const Operator& op);

  Graph& graph_;
  std::string name_;
  int named_ = 0;
};

}  // namespace qport
