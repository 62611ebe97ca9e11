#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

// As [items, rows, columns], repeated over the axes that it is broadcast along.
TensorId as_stack(Builder& build, TensorId x, const Shape& batch) {
  const Shape shape = build.shape(x);
  Shape full = batch;
  full.insert(full.end(), shape.end() - 2, shape.end());
  return build.reshape(tiled_to(build, x, full), {element_count(batch), shape.end()[-2], shape.back()});
}

TensorId as_matrix(Builder& build, TensorId x) {
  return build.reshape(x, {Reshape::kRemaining, build.shape(x).back()});
}

}  // namespace

Replacement flatten_matmuls(Rewriter& build, const Node& node) {
  if (!node.as<MatMul>()) return std::nullopt;
  const Shape result = build.shape(node.output);
  const Shape right_batch = batch_of(build.shape(node.inputs[1]));
  const bool shared_right = element_count(right_batch) == 1;
  const bool stacked = right_batch.size() == 1 && batch_of(build.shape(node.inputs[0])) == right_batch;
  if (result.size() == 2 || (stacked && !shared_right) || element_count(result) == 0) return std::nullopt;

  std::vector<TensorId> operands;
  for (const TensorId id : node.inputs) {
    operands.push_back(shared_right ? as_matrix(build, id) : as_stack(build, id, batch_of(result)));
  }
  return build.reshape(build.add(MatMul{}, operands), result);
}

Replacement unroll_matmuls(Rewriter& build, const Node& node) {
  if (const Replacement flat = flatten_matmuls(build, node)) return flat;
  const Shape result = build.shape(node.output);
  if (!node.as<MatMul>() || result.size() != 3 || element_count(result) == 0) return std::nullopt;

  const TensorId left = as_matrix(build, node.inputs[0]);
  const TensorId right = as_matrix(build, node.inputs[1]);
  const int64_t rows = result[1];
  const int64_t depth = build.shape(left)[1];
  std::vector<TensorId> products;
  for (int64_t item = 0; item < result[0]; ++item) {
    products.push_back(build.add(MatMul{}, {build.slice(left, 0, item * rows, (item + 1) * rows),
                                            build.slice(right, 0, item * depth, (item + 1) * depth)}));
  }
  return build.reshape(build.add(Concat{0}, products), result);
}

}  // namespace qport::rewrites
